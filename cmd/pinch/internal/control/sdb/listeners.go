package sdb

import (
	"strings"
	"sync"

	"pinch/internal/lang/value"
	"pinch/internal/salt/secret"
)

// fewestDigits is the length from which a number is masked. Shorter ones are everywhere in a result.
const fewestDigits = 4

// listeners are told of a store's secrets and warnings. The configuration is resolved before there is a log or a job, so they come late.
type listeners struct {
	mu     sync.Mutex
	hidden map[string]bool
	sets   []*secret.Set
	warn   func(error)
	warned sync.Map
}

// MaskIn adds to a set each secret that the store has given, and each that it will give.
func (l *listeners) MaskIn(set *secret.Set) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sets = append(l.sets, set)
	for text := range l.hidden {
		set.Add(text)
	}
}

// Hide masks the texts and the long numbers in v, but no keys.
func (l *listeners) Hide(v value.Value) {
	switch v := v.(type) {
	case nil, bool:
	case *value.Dict:
		l.Hide(&value.List{Items: v.Values()})
	case *value.List:
		for _, item := range v.Items {
			l.Hide(item)
		}
	case string:
		l.hideText(v)
	case value.Bytes:
		l.hideText(string(v))
	default:
		number := value.Str(v)
		if len(strings.NewReplacer("-", "", ".", "").Replace(number)) >= fewestDigits {
			l.hideText(number)
		}
	}
}

func (l *listeners) hideText(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hidden[text] {
		return
	}
	if l.hidden == nil {
		l.hidden = map[string]bool{}
	}
	l.hidden[text] = true
	for _, set := range l.sets {
		set.Add(text)
	}
}

// WarnTo says where warnings go from now on. Call it before anything is looked up.
func (l *listeners) WarnTo(warn func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warn = warn
}

// Warn passes a warning on, unless it has been given before.
func (l *listeners) Warn(warning error) {
	l.mu.Lock()
	warn := l.warn
	l.mu.Unlock()
	if _, before := l.warned.LoadOrStore(warning.Error(), true); !before {
		warn(warning)
	}
}
