// Package installtest tests install.sh by running it on this repository, into temporary prefixes.
package installtest
