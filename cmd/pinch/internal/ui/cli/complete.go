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
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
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
		example: "source <(pinch completion bash)\npinch completion fish | source",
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

func (c command) candidates(ctx context.Context, before []string, current string) []string {
	// The word being typed goes in as a mark, to see whether an option takes it.
	const mark = "\x00"
	arranged, err := c.flagsFirst(append(slices.Clone(before), mark))
	split := slices.Index(arranged, "--")
	if err != nil || split < 0 {
		return nil
	}
	given, pending := map[string][]string{}, ""
	for _, flag := range arranged[:split] {
		name, text, _ := strings.Cut(flag[2:], "=")
		if given[name] = append(given[name], text); text == mark {
			pending = name
		}
	}
	position := len(arranged) - split - 2
	switch flag, _, hasValue := strings.Cut(current, "="); {
	case pending != "":
		return c.valuesOf(ctx, pending, given)
	case strings.HasPrefix(flag, "--") && hasValue:
		return prefixed(flag+"=", c.valuesOf(ctx, flag[2:], given))
	case strings.HasPrefix(current, "-"):
		flags := []string{"--help"}
		for _, o := range c.options {
			if o.help != "" {
				flags = append(flags, "--"+strings.Fields(o.names)[0])
			}
		}
		return flags
	case c.name == "ssh" && position == 0:
		return prefixed(current[:strings.LastIndex(current, ",")+1], hostIDs(ctx, given))
	case c.name == "ssh" && position == 1 && given["raw"] == nil, c.name == "call" && position == 0:
		return executor.FunctionNames()
	case c.name == "run" && position == 0:
		return runner.Names()
	case c.name == "completion" && position == 0:
		return []string{"bash", "fish", "zsh"}
	}
	return nil
}

func (c command) valuesOf(ctx context.Context, flag string, given map[string][]string) []string {
	switch {
	case flag == "out" && c.name == "check":
		return []string{"json", "text"}
	case flag == "out":
		return output.Names()
	case flag == "log-level", flag == "log-file-level":
		return []string{"debug", "info", "warning", "error", "quiet"}
	case flag == "target":
		return hostIDs(ctx, given)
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
func hostIDs(ctx context.Context, given map[string][]string) []string {
	saltfile, err := config.LoadSaltfile(strings.Join(given["saltfile"], ""), "salt-ssh")
	if err != nil {
		return nil
	}
	cfg, err := config.Load(config.Options{Kind: config.Master, Dir: strings.Join(given["config-dir"], ""), Saltfile: saltfile})
	if err != nil ||
		given["roster"] != nil && cfg.Set("roster", given["roster"][0]) != nil ||
		given["roster-file"] != nil && cfg.Set("roster_file", value.ListOf(given["roster-file"]...)) != nil {
		return nil
	}
	ids, _ := controller.HostIDs(ctx, cfg)
	return ids
}
