package main

import (
	_ "embed" // For excusedList.
	"errors"
	"fmt"
	"slices"
	"strings"
)

// excusedList has a line "KIND NAME" for each declaration that may lack an example,
// or the description of an argument. Lines are only ever removed from it.
//
//go:embed excused.txt
var excusedList string

// lacks returns what a complete entry would also have.
func (e entry) lacks() []string {
	var lacks []string
	if len(e.examples) == 0 {
		lacks = append(lacks, "an example")
	}
	for _, a := range e.arguments {
		if !a.described {
			lacks = append(lacks, "a description of its argument "+a.name)
		}
	}
	return lacks
}

// checkComplete fails for an entry that is neither complete nor excused, and for an excuse that is not needed.
func checkComplete(entries []entry, excused []string) error {
	var problems []error
	needed := map[string]bool{}
	for _, e := range entries {
		line, lacks := e.kind+" "+e.name, e.lacks()
		needed[line] = len(lacks) > 0
		if needed[line] && !slices.Contains(excused, line) {
			problems = append(problems, fmt.Errorf("the %s needs %s (see docs/adding-a-state.md)", line, strings.Join(lacks, ", and ")))
		}
	}
	for _, line := range excused {
		if line != "" && !needed[line] {
			problems = append(problems, fmt.Errorf("remove %q from docgen/excused.txt", line))
		}
	}
	return errors.Join(problems...)
}
