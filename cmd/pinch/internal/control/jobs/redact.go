package jobs

import (
	"strings"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/secret"
)

// keywordMark is how Salt tells the keyword arguments from a dict among the positional ones.
const keywordMark = "__kwarg__"

// minSecretLength keeps a value such as "no" from being masked wherever it occurs in a result.
const minSecretLength = 4

// redacted is a job's arguments as they may be stored.
type redacted struct {
	list *value.List
	// partial says that something was masked or left out.
	partial bool
	// secrets are the masked values, which a result may repeat.
	secrets *secret.Set
}

// hasNoLog reports whether the arguments hold a state with no_log, as data or as the text of an SLS.
func hasNoLog(function string, args value.Args) bool {
	if !strings.HasPrefix(function, "state.") {
		return false
	}
	if given, ok := args.Keywords.Get("no_log"); ok {
		return bind.Truth(given) || given == "" // The host refuses an empty one, and it was meant to be set.
	}
	written := value.Repr(value.Tuple{value.Tuple(args.Positional), args.Keywords.At("data"), args.Keywords.At("tem")})
	return strings.Contains(written, "no_log:") || strings.Contains(written, "no_log':") || strings.Contains(written, `no_log":`)
}

// withheld keeps of a job with no_log only the state function of state.single.
func withheld(function string, args value.Args) redacted {
	r := redacted{list: value.NewList(), secrets: new(secret.Set), partial: true}
	if function == "state.single" && len(args.Positional) > 0 {
		r.list.Append(args.Positional[0])
	}
	r.list.Append(secret.Mask)
	// A rerun must know that the job was a preview.
	if bind.Truth(args.Keywords.At("test")) {
		r.list.Append(value.DictOf("test", true, keywordMark, true))
	}
	return r
}

// isPassword reports whether the positional argument at i is one.
func isPassword(function string, positional []value.Value, i int) bool {
	switch function {
	case "mysql.user_create", "mysql.user_exists":
		return i >= 2
	case "hashutil.hmac_compute", "hashutil.hmac_signature", "hashutil.github_signature":
		return i == 1
	case "grains.set", "grains.setval", "environ.setval":
		return i == 1 && secret.Named(value.Str(positional[0]))
	}
	// As in shadow.set_password NAME PASSWORD, and shadow.gen_password PASSWORD.
	return strings.Contains(function, "pass") && (i > 0 || len(positional) == 1)
}

func redact(function string, args value.Args) redacted {
	return redactInto(new(secret.Set), function, args)
}

// redactInto adds the values that it masks to secrets.
func redactInto(secrets *secret.Set, function string, args value.Args) redacted {
	if hasNoLog(function, args) {
		return withheld(function, args)
	}
	r := redacted{list: value.NewList(), secrets: secrets}
	orchestrates := strings.HasPrefix(function, RunnerPrefix+"state.") || strings.HasPrefix(function, "state.orch")
	for i, arg := range args.Positional {
		if pillar, isDict := arg.(*value.Dict); isDict && orchestrates {
			r.walk(pillar, false, 0) // Its passwords are masked in the results.
			arg, r.partial = secret.Mask, true
		}
		r.list.Append(r.walk(arg, isPassword(function, args.Positional, i), 0))
	}
	keywords := r.walk(args.Keywords.Copy(), false, 0).(*value.Dict)
	// As in cmd.run chpasswd stdin=NAME:PASSWORD.
	command := value.Tuple{value.Tuple(args.Positional), args.Keywords.At("cmd"), args.Keywords.At("name")}
	if keywords.Has("stdin") && secret.Named(value.Repr(command)) {
		keywords.Set("stdin", r.walk(args.Keywords.At("stdin"), true, 0))
	}
	for _, name := range []string{"pillar", "pillar_data", "pillar_override"} {
		if _, had := keywords.Delete(name); had {
			r.partial = true
		}
	}
	if keywords.Len() > 0 {
		keywords.Set(keywordMark, true)
		r.list.Append(keywords)
	}
	// What JSON cannot hold, such as a name that is not UTF-8, would come back as another argument.
	r.partial = r.partial || !value.Equal(plain(r.list, "\uFFFD", 0), r.list)
	return r
}

func (r *redacted) walk(v value.Value, isSecret bool, depth int) value.Value {
	if depth > maxDepth {
		r.partial = true
		return secret.Mask
	}
	switch x := v.(type) {
	case nil, bool:
		return v
	case *value.Dict:
		masked := value.NewDict()
		for key, item := range x.All() {
			masked.Set(key, r.walk(item, isSecret || secret.Named(value.Str(key)), depth+1))
		}
		return masked
	case *value.List, value.Tuple:
		masked := value.NewList()
		for _, item := range value.OneOrMany(v) {
			masked.Append(r.walk(item, isSecret, depth+1))
		}
		return masked
	case string:
		if !isSecret {
			masked := r.secrets.InCommand(x)
			r.partial = r.partial || masked != x
			return masked
		}
	}
	if !isSecret {
		return v
	}
	return r.mask(value.Str(v))
}

func (r *redacted) mask(text string) string {
	r.partial = true
	if len(text) >= minSecretLength {
		r.secrets.Add(text)
	}
	return secret.Mask
}

// result hides, in what a host returned, the passwords among the job's arguments and those in its states' commands and URLs.
func (r *redacted) result(v value.Value) value.Value {
	var inStates secret.Set
	findPasswords(&inStates, v, 0)
	return inStates.Value(r.secrets.Value(v))
}

// findPasswords looks in the commands and URLs of a state run, and of the runs within the steps of an orchestration.
func findPasswords(inStates *secret.Set, run value.Value, depth int) {
	states, _ := result.Unwrapped(run).(*value.Dict)
	for tag, fields := range states.All() {
		state, _ := fields.(*value.Dict)
		module, _, _ := strings.Cut(value.Str(tag), "_|-")
		name := state.StringAt("name")
		runsCommand := module == "cmd" || module == "cron"
		if runsCommand || strings.Contains(name, "://") {
			inStates.InCommand(name)
		}
		if changes := state.DictAt("changes"); module == "salt" && depth < maxDepth {
			for _, within := range append(changes.DictAt("ret").Values(), changes.At("return")) {
				findPasswords(inStates, within, depth+1)
			}
		}
	}
}

// Mask returns a function that hides, in a result, the passwords that the history would.
func Mask(function string, args value.Args) func(value.Value) value.Value {
	r := redact(function, args)
	return r.result
}

// Title names a job in a report. Keyword arguments are left out, and passwords are masked.
func Title(function string, args value.Args) string {
	words := []string{function}
	for _, arg := range redact(function, args).list.Items {
		if keywords, _ := arg.(*value.Dict); !keywords.Has(keywordMark) {
			words = append(words, value.Str(arg))
		}
	}
	return strings.Join(words, " ")
}
