// Package locale holds the locale in which commands run. It touches nothing.
package locale

// C is what Salt sets for every command, so that what it prints does not depend on who runs the job. It must not be changed.
var C = []string{
	"LC_CTYPE=C", "LC_NUMERIC=C", "LC_TIME=C", "LC_COLLATE=C", "LC_MONETARY=C", "LC_MESSAGES=C", "LC_PAPER=C",
	"LC_NAME=C", "LC_ADDRESS=C", "LC_TELEPHONE=C", "LC_MEASUREMENT=C", "LC_IDENTIFICATION=C", "LANGUAGE=C",
}
