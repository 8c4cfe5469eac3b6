#!/bin/bash
# Creates the files that corpus.txt uses in the current directory, deterministically.
set -eu
mkdir -p src/deep 'with space' empty
printf 'pear 3\napple 10\nfig 7\napple 10\n' >fruit.txt
printf 'pear 3\napple 11\nfig 7\n' >other.txt
printf '{"items":[{"n":1},{"n":2}]}' >data.json
printf 'one\ntwo\n' >src/a.txt
printf 'three\n' >src/deep/b.txt
printf 'four\n' >'with space/c d.txt'
printf '\000\377\376binary' >blob
printf 'out.txt: fruit.txt\n\tsort $< >$@\n\t@echo made $@\n' >Makefile
printf 'both: a b\na b:\n\t@touch $@\nnested:\n\t@$''(MAKE) -s out.txt\n' >>Makefile
seq 20000 >numbers
ln -s src/a.txt link
chmod 750 src/deep
chmod 600 src/a.txt
find . -exec touch -h -d 2020-01-01 {} +
tar czf fixture.tgz src link 'with space'
gzip -nk fruit.txt
git init -q -b main
git add .
git commit -qm first
