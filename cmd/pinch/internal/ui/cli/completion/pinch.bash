# Completion of pinch for bash.
_pinch() {
	local line=${COMP_LINE:0:COMP_POINT} words word
	read -ra words <<<"$line"
	[[ $line == *[[:space:]] ]] && words+=("")
	# bash replaces only what follows the last = or :.
	local kept=${words[${#words[@]} - 1]}
	kept=${kept%"${kept##*[=:]}"}
	COMPREPLY=()
	while IFS= read -r word; do
		COMPREPLY+=("${word#"$kept"}")
	done < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _pinch pinch
