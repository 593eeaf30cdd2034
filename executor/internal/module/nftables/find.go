package nftables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
)

var errNoChain = errors.New("a chain needs to be specified")

// checkOneStatement refuses text that would end the command which it is put into.
func checkOneStatement(text string) error {
	parts := strings.Split(text, `"`)
	for i, part := range parts {
		if len(parts)%2 == 0 || strings.Contains(part, "\n") || i%2 == 0 && strings.ContainsAny(part, ";#") {
			return fmt.Errorf("'%s' must be one line, with its quotes closed and no ; or # outside them", text)
		}
	}
	return nil
}

func (c contents) handles(fits func(rule) bool) (handles []string) {
	for _, r := range c.rules {
		if fits(r) {
			handles = append(handles, r.handle)
		}
	}
	return handles
}

// find returns the handles of the chain's rules that mean the same as text.
func (t target) find(ctx context.Context, c contents, text string) ([]string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("a rule needs to be specified")
	}
	if err := checkOneStatement(text); err != nil || len(c.rules) == 0 {
		return nil, err
	}
	if found := c.handles(func(r rule) bool { return r.text == text }); found != nil {
		return found, nil
	}
	// iif and oif need the interface itself, which the empty namespace lacks.
	named := byInterfaceName(text)
	printed, err := t.spell(ctx, c.skeleton, named)
	if errors.Is(err, fault.Missing) && proc.Which("unshare") != "" {
		return nil, nil // The rule names a chain or set that is not there, so no rule can be like it.
	}
	if err != nil {
		return nil, err
	}
	return c.handles(func(r rule) bool {
		return r.text == printed || named != text && byInterfaceName(r.text) == printed
	}), nil
}

func byInterfaceName(text string) string {
	words := strings.Split(text, " ")
	for i, w := range words {
		if w == "iif" || w == "oif" {
			words[i] += "name"
		}
	}
	return strings.Join(words, " ")
}

// spell returns a rule as nft prints it. Only the way through the kernel tells, so the rule is added
// to a copy of the table, in a network namespace that ends with the command.
func (t target) spell(ctx context.Context, skeleton, text string) (string, error) {
	out, err := proc.Command{
		Argv:  []string{"unshare", "-n", "sh", "-c", "nft -f /dev/stdin && nft --stateless --handle list ruleset"},
		Stdin: strings.NewReader(skeleton + "add rule " + t.path() + " " + text + "\n"),
	}.Output(ctx)
	if err != nil {
		return "", fmt.Errorf("trying the rule in an empty network namespace: %w", markMissing(err))
	}
	rules := parseTable(out, string(t.chain)).rules
	if len(rules) != 1 {
		return "", fmt.Errorf("nft made %d rules of '%s'", len(rules), text)
	}
	return rules[0].text, nil
}

// edit returns the commands with which verb adds, inserts or deletes a rule: none if there is no need.
func (t target) edit(ctx context.Context, c contents, verb string, position word, text string) (commands []string, err error) {
	found := c.handles(func(r rule) bool { return r.handle == string(position) })
	if verb != "delete" || position == "" || text != "" {
		if found, err = t.find(ctx, c, text); err != nil {
			return nil, err
		}
	}
	if verb != "delete" {
		if found != nil {
			return nil, nil
		}
		return []string{t.ruleCommand(verb, position, text)}, nil
	}
	if position != "" && found != nil {
		if !slices.Contains(found, string(position)) {
			return nil, fmt.Errorf("the rule has the handle %s, not %s", found[0], position)
		}
		found = []string{string(position)}
	}
	for _, handle := range found {
		commands = append(commands, "delete rule "+t.path()+" handle "+handle)
	}
	return commands, nil
}

func (t target) ruleCommand(verb string, position word, text string) string {
	if strings.EqualFold(verb, "insert") && position != "" && position != "0" {
		text = "position " + string(position) + " " + text
	}
	return verb + " rule " + t.path() + " " + text
}
