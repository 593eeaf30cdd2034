package sshconfig

import (
	"slices"
	"strings"

	"pinch/internal/platform/address"
)

// blocks is a file cut before each Host and Match, so that a host need not try the blocks of all the others.
type blocks struct {
	all [][]Option
	// byName has the positions of those whose Host line holds only names, and others those of the rest.
	byName map[string][]int
	others []int
}

func blocksOf(file []Option) *blocks {
	b := &blocks{byName: map[string][]int{}}
	for _, o := range file {
		if len(b.all) > 0 && o.Key != "host" && o.Key != "match" {
			b.all[len(b.all)-1] = append(b.all[len(b.all)-1], o)
			continue
		}
		if o.Key == "host" && !slices.ContainsFunc(o.Args, isPattern) {
			for _, name := range o.Args {
				b.byName[spelling(name)] = append(b.byName[spelling(name)], len(b.all))
			}
		} else {
			b.others = append(b.others, len(b.all))
		}
		b.all = append(b.all, []Option{o})
	}
	return b
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?!") }

// spelling is the same for all ways to write an address.
func spelling(name string) string { return strings.ToLower(address.Normal(name)) }

// optionsFor returns a file without the blocks that are for other names.
func (c *Config) optionsFor(name string, file []Option) (options []Option) {
	const short = 32
	if len(file) <= short {
		return file
	}
	known, found := c.blocks.Load(&file[0])
	if !found {
		known, _ = c.blocks.LoadOrStore(&file[0], blocksOf(file))
	}
	b := known.(*blocks)
	positions := slices.Concat(b.byName[spelling(name)], b.others)
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		options = append(options, b.all[i]...)
	}
	return options
}
