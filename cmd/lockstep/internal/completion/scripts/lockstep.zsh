#compdef lockstep
_lockstep() {
	local -a found
	found=(${(f)"$(lockstep complete -- "${(@)words[2,CURRENT]}")"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _lockstep ]]; then _lockstep "$@"; else compdef _lockstep lockstep; fi
