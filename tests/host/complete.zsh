# complete.zsh DIRECTORY LINE: types the line and a tab into an interactive zsh, and prints what it shows.
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D"
zpty -w shell "$2"$'\t\x01echo COMPLETED-$((1 + 1)) '
zpty -r shell shown '*COMPLETED-2*'$'\n'
print -r -- ${shown##*COMPLETED-2}
zpty -d shell
