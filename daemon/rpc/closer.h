/* Closing a descriptor that a peer chose can block for as long as the peer likes, so other threads do it. */
#pragma once

void close_aside(int fd);
