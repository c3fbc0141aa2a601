# shellcheck shell=bash
# Completion for statctl, which itself says what may come next.

_statctl() {
	local -a words=() answers=()
	local i answer program=$1 typed=$2

	# Bash cuts --app=NAME and aten::add into three words.
	for ((i = 1; i <= COMP_CWORD; i++)); do
		if ((i > 1)) && [[ ${COMP_WORDS[i]} == +([=:]) || (-n ${COMP_WORDS[i]} && ${COMP_WORDS[i - 1]} == +([=:])) ]]; then
			words[-1]+=${COMP_WORDS[i]}
		else
			words+=("${COMP_WORDS[i]}")
		fi
	done
	mapfile -t answers < <("${program/#\~\//$HOME/}" __complete "${words[@]}" 2>/dev/null)

	COMPREPLY=()
	case ${answers[0]-} in
	:files) compopt -o default ;;
	:folders) compopt -o dirnames ;;
	":command $((${#words[@]} - 1))")
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -c -- "$typed")
		;;
	:command*) compopt -o default ;;
	*)
		# Names are other programs' text: they are quoted, and never expanded.
		for answer in "${answers[@]}"; do
			printf -v answer %q "${answer%%$'\t'*}"
			[[ $answer == "$typed"* ]] && COMPREPLY+=("$answer")
		done
		;;
	esac
	return 0
}

complete -F _statctl statctl
