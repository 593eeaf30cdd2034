package cli

import (
	"context"
	"embed"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/executor"
	"pinch/internal/lang/value"
)

// completeWord is what the shells' scripts call: pinch __complete WORD..., of which the last is being typed.
const completeWord = "__complete"

//go:embed completion
var completionScripts embed.FS

func completionCommand() command {
	return command{
		name: "completion", summary: "print the script that completes pinch in a shell", arguments: "bash|zsh|fish", bare: true,
		completeArgument: completeFirst(func() []string { return []string{"bash", "fish", "zsh"} }),
		example:          "source <(pinch completion bash)\npinch completion fish | source",
		run: func(_ context.Context, in *invocation) error {
			script, err := completionScripts.ReadFile("completion/pinch." + strings.Join(in.words, " "))
			if err != nil {
				return usageErrorf("name a shell: bash, zsh or fish")
			}
			_, err = in.stdout.Write(script)
			return err
		},
	}
}

// inertWord is a word that means nothing special to a shell. An inventory may hold others, and they are not offered.
var inertWord = regexp.MustCompile(`^[\pL\pN_.,:@=+/-]+$`)

func complete(ctx context.Context, words []string, stdout io.Writer) error {
	if len(words) == 0 {
		words = []string{""}
	}
	last := len(words) - 1
	for _, candidate := range slices.Compact(slices.Sorted(slices.Values(candidates(ctx, words[:last], words[last])))) {
		if strings.HasPrefix(candidate, words[last]) && inertWord.MatchString(candidate) {
			if _, err := fmt.Fprintln(stdout, candidate); err != nil {
				return err
			}
		}
	}
	return nil
}

func candidates(ctx context.Context, before []string, current string) []string {
	names := []string{"--help", "--version"}
	for _, c := range commands() {
		if len(before) > 0 && before[0] == c.name {
			return c.candidates(ctx, before[1:], current)
		}
		names = append(names, c.name)
	}
	if len(before) > 0 {
		return nil
	}
	return names
}

// A completer offers words for the one that is being typed, given the line before it.
type completer func(ctx context.Context, before arrangement, current string) []string

func always(words func() []string) completer {
	return func(context.Context, arrangement, string) []string { return words() }
}

// completeFirst offers words for a command's first argument.
func completeFirst(words func() []string) completer {
	return func(_ context.Context, before arrangement, _ string) []string {
		if len(before.arguments) > 0 {
			return nil
		}
		return words()
	}
}

func completeSSH(ctx context.Context, before arrangement, current string) []string {
	switch {
	case len(before.arguments) == 0:
		return prefixed(current[:strings.LastIndex(current, ",")+1], hostIDs(ctx, before, current))
	case len(before.arguments) == 1 && before.values("raw") == nil:
		return executor.FunctionNames()
	}
	return nil
}

func (c command) candidates(ctx context.Context, before []string, current string) []string {
	// The word being typed goes in as a mark, to see whether an option takes it.
	const mark = "\x00"
	line, err := c.arrange(append(slices.Clone(before), mark))
	if err != nil || line.asksForHelp() {
		return nil
	}
	if last := len(line.flags) - 1; last >= 0 && line.flags[last].text == mark {
		return c.choicesOf(ctx, line.flags[last].name(), line)
	}
	line.arguments = line.arguments[:len(line.arguments)-1]
	flag, _, hasValue := strings.Cut(current, "=")
	switch {
	case strings.HasPrefix(flag, "--") && hasValue:
		return prefixed(flag+"=", c.choicesOf(ctx, flag[2:], line))
	case strings.HasPrefix(current, "-"):
		flags := []string{"--" + helpFlag}
		for _, o := range c.options {
			if o.help != "" {
				flags = append(flags, "--"+o.name())
			}
		}
		return flags
	case c.completeArgument != nil:
		return c.completeArgument(ctx, line, current)
	}
	return nil
}

func (c command) choicesOf(ctx context.Context, name string, before arrangement) []string {
	for _, o := range c.options {
		if o.name() == name && o.choices != nil {
			return o.choices(ctx, before, "")
		}
	}
	return nil
}

func prefixed(prefix string, words []string) []string {
	for i := range words {
		words[i] = prefix + words[i]
	}
	return words
}

// hostIDs reads the roster that the options typed so far lead to. A fault leaves nothing to offer.
func hostIDs(ctx context.Context, before arrangement, _ string) []string {
	saltfile, err := config.LoadSaltfile(strings.Join(before.values("saltfile"), ""), "salt-ssh")
	if err != nil {
		return nil
	}
	cfg, err := config.Load(config.Options{Kind: config.Master, Dir: strings.Join(before.values("config-dir"), ""), Saltfile: saltfile, ForCheck: true})
	if err != nil {
		return nil
	}
	for _, o := range rosterOptions() {
		given := before.values(o.name())
		if given == nil {
			continue
		}
		if !o.repeatable {
			given = given[:1]
		}
		if cfg.Set(o.key, value.ListOf(given...)) != nil {
			return nil
		}
	}
	ids, _ := controller.HostIDs(ctx, cfg)
	return ids
}
