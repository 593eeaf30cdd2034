package pkgrepo

import (
	"context"
	"fmt"
	"strings"

	"pinch/executor/internal/manage/packager"
	"pinch/internal/lang/value"
)

// coprStore is the repositories of dnf and yum, of which a project of Fedora's Copr may be one.
type coprStore struct {
	iniStore
	packager *packager.Manager
}

// coprProject returns the project that a definition names, if it does, and gives it the ID that the plugin would.
func coprProject(d *definition) (string, error) {
	project := strings.TrimPrefix(d.Copr, "copr:")
	// An ID that the plugin made starts alike, but has no slash.
	if rest, found := strings.CutPrefix(d.name, "copr:"); found && project == "" && strings.Contains(rest, "/") {
		project = rest
	}
	if project == "" {
		return "", nil
	}
	owner, name, _ := strings.Cut(project, "/")
	if owner == "" || name == "" || owner[0] == '-' || strings.ContainsAny(name, "/ \n") {
		return "", fmt.Errorf("copr must be written as owner/project, not as %s", project)
	}
	d.name, d.Copr = "copr:copr.fedorainfracloud.org:"+strings.Replace(owner, "@", "group_", 1)+":"+name, ""
	return project, nil
}

func (s coprStore) get(ctx context.Context, d definition) (*value.Dict, error) {
	if _, err := coprProject(&d); err != nil {
		return nil, err
	}
	return s.iniStore.get(ctx, d)
}

func (s coprStore) remove(ctx context.Context, d definition) (edit, error) {
	if _, err := coprProject(&d); err != nil {
		return edit{}, err
	}
	return s.iniStore.remove(ctx, d)
}

func (s coprStore) set(ctx context.Context, d definition) (edit, error) {
	project, err := coprProject(&d)
	if err != nil {
		return edit{}, err
	} else if project == "" {
		return s.iniStore.set(ctx, d)
	}
	if now, err := s.iniStore.get(ctx, d); err != nil || now.Len() > 0 {
		return s.iniStore.set(ctx, d)
	}
	return edit{
		changes: value.DictOf("repo", "copr:"+project),
		write:   func(ctx context.Context) error { return s.packager.EnableCopr(ctx, project) },
		// The plugin has written the section, and the state's own settings go on top.
		activate: func(ctx context.Context) error {
			e, err := s.iniStore.set(ctx, d)
			if err == nil {
				_, err = e.run(ctx)
			}
			return err
		},
	}, nil
}
