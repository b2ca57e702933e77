function __lockstep_complete
	set -l current (commandline -ct)
	set -l found (lockstep complete -- (commandline -opc)[2..] "$current")
	if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$current"; end
end
complete -c lockstep -f -a '(__lockstep_complete)'
