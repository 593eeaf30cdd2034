package extpillar

import (
	"errors"
	"regexp"

	"pinch/internal/base/fault"
	"pinch/internal/base/role"
)

// readsHostData is what can make a template that fails in a check work for the real host.
var readsHostData = regexp.MustCompile(`\b(pillar|stack|(__)?(grains|salt)(__)?|import\w*|include|extends)\b`)

// judge weighs the fault of a template. A check may have assumed the grains and has run no command, so it
// leaves one that depends on those not judged. parse returns what is wrong with the template for any host.
func (r Request) judge(err error, text string, parse func() error) error {
	isUnsure := r.Role == role.Check && errors.Is(err, fault.Template) && !errors.Is(err, fault.NeedsHost)
	if !isUnsure || !readsHostData.MatchString(text) {
		return err
	}
	if err := parse(); err != nil {
		return err
	}
	return fault.NeedsHost.Errorf("it may need other pillar or grains: %w", fault.WithoutExcerpts(err))
}
