#compdef pinch
_pinch() {
	local -a found
	found=(${(f)"$(${(Q)words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _pinch ]]; then _pinch "$@"; else compdef _pinch pinch; fi
