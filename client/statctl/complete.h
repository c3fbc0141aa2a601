/* The shells' completion, which they ask statctl for, so that it always fits the commands that there are. */
#pragma once

#define COMPLETE_COMMAND "__complete"

/* `words` follow "statctl" on the line, up to the one at the cursor, and end with NULL. Prints the candidates, one a
 * line, with a tab before any description. The caller picks those that fit. Or it prints one of ":files", ":folders"
 * and ":command N", where N is the index of the word that names another program. */
void complete(char **words);
