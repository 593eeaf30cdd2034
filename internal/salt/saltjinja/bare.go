package saltjinja

import (
	"context"
	"maps"
	"sync"

	"pinch/internal/lang/jinja"
)

// bareLanguage is Jinja with only Salt's SerializerExtension. Filters such as unique and tojson stay Jinja's own.
var bareLanguage = sync.OnceValue(func() *jinja.Language {
	l, full := jinja.NewLanguage(), language()
	l.PrintDictsPlainly, l.Tags = true, full.Tags
	maps.Copy(l.Filters, iteratorFilters())
	for _, name := range []string{"yaml", "json", "xml", "python", "load_yaml", "load_json", "load_text", "dict_to_sls_yaml_params"} {
		l.Filters[name] = full.Filters[name]
	}
	return l
})

// RenderBare renders as PillarStack does: with Jinja's defaults whatever the settings say, so that an undefined
// name is empty and the final newline is dropped. The template sees vars, and the functions as __salt__.
func RenderBare(ctx context.Context, file jinja.File, vars map[string]Value, functions Functions, load jinja.Loader) (jinja.Output, error) {
	all := map[string]Value{"__salt__": &library{ctx: ctx, functions: functions}}
	maps.Copy(all, vars)
	env := jinja.Environment{Language: bareLanguage(), Syntax: jinja.DefaultSyntax(), Loader: load, Vars: all, AllowUndefined: true}
	return env.Render(context.WithValue(ctx, functionsKey{}, functions), file)
}

// ParseBare returns the fault of a template that RenderBare could render for no host.
func ParseBare(file jinja.File) error {
	env := jinja.Environment{Language: bareLanguage(), Syntax: jinja.DefaultSyntax()}
	_, err := env.Inspect(file)
	return err
}
