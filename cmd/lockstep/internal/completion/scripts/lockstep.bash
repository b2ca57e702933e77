_lockstep() {
	COMPREPLY=($(lockstep complete -- "${COMP_WORDS[@]:1:COMP_CWORD}"))
}
complete -o default -F _lockstep lockstep
