package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"pinch/internal/base/version"
)

const (
	summary  = "apply Salt states over SSH, with nothing installed on the target"
	examples = "pinch check\npinch ssh '*' test.ping\npinch ssh 'web*' state.apply site test=True\npinch ssh --help"
)

func manCommand() command {
	return command{
		name: "man", summary: "print the manual page", example: "pinch man | man -l -", bare: true,
		run: func(_ context.Context, in *invocation) error {
			_, err := io.WriteString(in.stdout, manPage())
			return err
		},
	}
}

// roff escapes text for a manual page.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&").Replace(text)
}

// manPage is made from the same table as the flags. It has no date, so that a build can be repeated.
func manPage() string {
	var b strings.Builder
	item := func(term, text string) { fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(term), roff(text)) }
	fmt.Fprintf(&b, ".TH PINCH 1 \"\" \"pinch %s\"\n.nh\n.ad l\n.SH NAME\npinch \\- %s\n.SH SYNOPSIS\n.nf\n", version.Pinch(), summary)
	for _, c := range commands() {
		fmt.Fprintln(&b, roff(c.usage()))
	}
	fmt.Fprintf(&b, ".fi\n.SH DESCRIPTION\npinch reads the configuration, rosters, state trees and pillar of Salt %s.\n"+
		"It needs Python only where a tree brings its own. Options may stand anywhere after the command.\n", version.Salt)
	for _, c := range commands() {
		fmt.Fprintf(&b, ".SH PINCH %s\n%s.\n", strings.ToUpper(c.name), roff(strings.ToUpper(c.summary[:1])+c.summary[1:]))
		example, remark, _ := strings.Cut(c.example, "\n\n")
		fmt.Fprintf(&b, ".PP\n.RS 4\n.nf\n%s\n.fi\n.RE\n", roff(example))
		if remark != "" {
			fmt.Fprintf(&b, ".PP\n%s\n", roff(remark))
		}
		for _, o := range c.options {
			var flags []string
			for name := range strings.FieldsSeq(o.names) {
				flags = append(flags, strings.Repeat("-", min(len(name), 2))+name)
			}
			if o.help != "" {
				item(strings.TrimSpace(strings.Join(flags, ", ")+" "+o.argument), o.help)
			}
		}
	}
	b.WriteString(".SH EXIT STATUS\n")
	item("0", "success")
	item(fmt.Sprint(statusCannotStart), "the command could not start, or pinch check found an error")
	item(fmt.Sprint(statusUsage), "the command line is wrong")
	item(fmt.Sprint(statusChanges), "there are changes, under --fail-on-changes")
	item(fmt.Sprint(statusHostFailed), "a host failed or was not reached")
	item(fmt.Sprint(statusInterrupted), "interrupted")
	b.WriteString(".SH ENVIRONMENT\n")
	item("SALT_CONFIG_DIR", "the configuration folder, without --config-dir")
	item("SALT_SALTFILE", "the Saltfile, without --saltfile")
	item("PINCH_EXECUTOR_DIR", "a folder of executors to use before the built-in ones")
	item("NO_COLOR", "if not empty, print no colour")
	return b.String()
}
