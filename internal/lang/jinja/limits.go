package jinja

import (
	"context"

	"pinch/internal/lang/value"
)

// The limits on one render.
const (
	MaxSourceBytes = 16 << 20   // Of one template.
	MaxNesting     = 200        // Of tags and brackets in the source.
	MaxRecursion   = 500        // Of macro calls, includes and imports.
	MaxSteps       = 10_000_000 // Loop rounds and calls; building a large value counts as many.
	MaxTextBytes   = 64 << 20   // Of the output, and of one string.
	MaxItems       = 4_000_000  // Of one list, dict or set.
	MaxIntBits     = 1 << 16
	MaxRange       = 100_000 // The limit of Jinja's own sandbox.
	MaxMemoryBytes = 256 << 20

	maxEvalDepth    = 20_000
	maxCachedSource = 16 << 20
	bytesPerStep    = 512
	bytesPerItem    = 32
	bytesPerWeighIn = 64 << 20
)

func (s *state) step() {
	s.steps++
	if s.steps > MaxSteps {
		Fail("the template passed the limit of %d loop steps and calls", MaxSteps)
	}
	if s.ctx.Err() != nil {
		Raise(context.Cause(s.ctx))
	}
	s.spend(bytesPerItem)
}

func (s *state) descend() {
	s.depth++
	if s.depth > maxEvalDepth {
		Fail("tags and expressions are nested deeper than the limit of %d", maxEvalDepth)
	}
}

func checkText(size int64) {
	if size > MaxTextBytes {
		Fail("text is longer than the limit of %d bytes", MaxTextBytes)
	}
}

// CheckItems fails when a list of that length is past the limit.
func CheckItems(count int64) {
	if count > MaxItems {
		Fail("a list or dict is longer than the limit of %d items", MaxItems)
	}
}

// built accounts for a value that an operation has just made.
func (s *state) built(v Value) Value {
	size := 0
	switch v := v.(type) {
	case string:
		size = len(v)
	case Markup:
		size = len(v)
	case value.Bytes:
		size = len(v)
	case *value.List:
		s.grew(v.Len(), v.Len())
	case value.Tuple:
		s.grew(len(v), len(v))
	case *value.Dict:
		s.spend(v.Len() * bytesPerItem)
	}
	checkText(int64(size))
	s.spend(size)
	return v
}

func (s *state) grew(by, to int) {
	CheckItems(int64(to))
	s.spend(by * bytesPerItem)
}

// spend counts bytes that were allocated. Most soon become garbage, so every so
// often it finds out how much the render really holds.
func (s *state) spend(size int) {
	s.steps += size / bytesPerStep
	s.spent += int64(size)
	if s.spent < MaxMemoryBytes || s.spent < s.weighedAt+bytesPerWeighIn {
		return
	}
	s.weighedAt = s.spent
	if s.held() > MaxMemoryBytes {
		Fail("the template passed the limit of %d bytes of memory", MaxMemoryBytes)
	}
}

// Bounded returns v once it is sure that walking all of it is affordable: a few
// lists that hold each other twice spell out to more than any machine can visit.
func Bounded(v Value) Value {
	var w sizer
	w.measure(v, 0)
	return v
}

type sizer struct{ items, bytes int64 }

func (w *sizer) measure(v Value, depth int) {
	if depth > value.MaxDepth {
		Raise(value.ErrTooDeep)
	}
	w.items++
	CheckItems(w.items / 2)
	switch v := v.(type) {
	case string, Markup, value.Bytes:
		text, _ := textOrBytes(v)
		w.bytes += int64(len(text))
		checkText(w.bytes)
	case *value.Dict:
		for key, item := range v.All() {
			w.measure(key, depth+1)
			w.measure(item, depth+1)
		}
	default:
		items, _ := listed(v)
		for _, item := range items {
			w.measure(item, depth+1)
		}
	}
}
