package saltjinja

import (
	"context"
	"strings"
	"sync"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

// Additions is Functions that also add names to the language, as a module of Python does with @jinja_filter.
type Additions interface {
	// JinjaAdditions lists them as "filter NAME", "test NAME" or "global NAME".
	JinjaAdditions() []string
	CallJinjaAddition(ctx context.Context, addition string, args value.Args) (value.Value, error)
}

// extendedLanguages has a language for each list of additions, since a language keeps what it has parsed.
var extendedLanguages sync.Map

func (g Globals) language() *jinja.Language {
	var additions []string
	if source, ok := g.Functions.(Additions); ok {
		additions = source.JinjaAdditions()
	}
	if len(additions) == 0 {
		return language()
	}
	key := strings.Join(additions, ",")
	known, ok := extendedLanguages.Load(key)
	if !ok {
		known, _ = extendedLanguages.LoadOrStore(key, languageWith(additions))
	}
	return known.(*jinja.Language)
}

func languageWith(additions []string) *jinja.Language {
	l := newLanguage()
	for _, addition := range additions {
		sort, name, _ := strings.Cut(addition, " ")
		function := jinja.Define("*args, **kwargs", func(c *jinja.Call) Value {
			result, err := c.Context().Value(functionsKey{}).(Additions).CallJinjaAddition(c.Context(), addition, plainArgs(c, c.Extra()))
			return resultOf(name, result, err)
		})
		switch sort {
		case "filter":
			l.Filters[name] = function
		case "test":
			l.Tests[name] = function
		default:
			l.Globals[name] = function
		}
	}
	return l
}
