package python

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

const (
	indexFile = "answers"
	// keptDays is how long an answer that no job uses is kept, and checked along with the others.
	keptDays = 7
	day      = 24 * time.Hour
)

// A store keeps the controller's answers in the folder `python` of the work folder. The first question
// of a job has them all checked, so a job that imports what an earlier one did needs one round trip.
type store struct {
	host    *host.Host
	answers map[string]*keptAnswer
	// checked says that the controller has confirmed or replaced them all.
	checked, unsaved bool
	// intact are the questions whose files this job has written or read.
	intact map[string]bool
}

// A keptAnswer has no contents: those are in its files.
type keptAnswer struct {
	wire.PythonAnswer
	Hash string
	Used int64 // In days since 1970.
}

func today() int64 { return time.Now().Unix() / int64(day/time.Second) }

func (s *store) path(name string) string { return filepath.Join(s.host.WorkDir, "python", name) }

// get returns the answers to the questions, whose files are then in place.
func (s *store) get(ctx context.Context, questions ...string) ([]wire.PythonAnswer, error) {
	s.load()
	if wanted := slices.DeleteFunc(slices.Clone(questions), s.has); len(wanted) > 0 || !s.checked {
		if err := s.refresh(ctx, wanted); err != nil {
			return nil, err
		}
	}
	var answers []wire.PythonAnswer
	for _, question := range questions {
		kept := s.answers[question]
		if kept == nil {
			return nil, fmt.Errorf("the controller did not answer %q", question)
		} else if kept.Error != "" {
			return nil, errors.New(kept.Error)
		}
		if kept.Used != today() {
			kept.Used, s.unsaved = today(), true
		}
		answers = append(answers, kept.PythonAnswer)
	}
	return answers, nil
}

func (s *store) load() {
	if s.answers != nil {
		return
	}
	s.answers, s.intact = map[string]*keptAnswer{}, map[string]bool{}
	var all []keptAnswer
	// An index that is missing, or of another release, costs only a transfer.
	if data, err := os.ReadFile(s.path(indexFile)); err == nil && wire.Unmarshal(data, &all) == nil {
		for _, kept := range all {
			if today()-kept.Used <= keptDays {
				s.answers[kept.Question] = &kept
			}
		}
	}
}

// has reads an answer's files again, since another job or a cleaner of /var/tmp may have been at them.
func (s *store) has(question string) bool {
	kept := s.answers[question]
	if kept != nil && !s.intact[question] {
		whole := kept.PythonAnswer
		whole.Files = slices.Clone(whole.Files)
		for i, file := range whole.Files {
			content, err := os.ReadFile(s.path(file.Path))
			if err != nil {
				return false
			}
			whole.Files[i].Content = string(content)
		}
		s.intact[question] = whole.Digest() == kept.Hash
	}
	return s.intact[question]
}

func (s *store) refresh(ctx context.Context, wanted []string) error {
	request := wire.PythonRequest{Wanted: wanted}
	for question, kept := range s.answers {
		request.Known = append(request.Known, wire.KnownAnswer{Question: question, Digest: kept.Hash})
	}
	answers, err := askController(ctx, s.host, request)
	if err != nil {
		return err
	}
	for _, answer := range answers {
		kept := &keptAnswer{PythonAnswer: answer, Hash: answer.Digest(), Used: today()}
		for i, file := range answer.Files {
			if err := s.write(file); err != nil {
				return fmt.Errorf("cannot keep Python in the work folder: %w", err)
			}
			kept.Files[i].Content = ""
		}
		s.answers[answer.Question], s.intact[answer.Question], s.unsaved = kept, true, true
	}
	s.checked = true
	return nil
}

func askController(ctx context.Context, h *host.Host, request wire.PythonRequest) (answers []wire.PythonAnswer, err error) {
	encoded, err := wire.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := h.Controller.Call(ctx, wire.CallPython, value.ArgsOf(value.Bytes(encoded)))
	if err != nil {
		return nil, err
	}
	data, _ := reply.(value.Bytes)
	err = wire.Unmarshal([]byte(data), &answers)
	return answers, err
}

func (s *store) write(file wire.PythonFile) error {
	path := s.path(file.Path)
	// Python takes its compiled file for current if the source has the same size and second.
	cache := filepath.Join(filepath.Dir(path), "__pycache__")
	compiled, _ := os.ReadDir(cache)
	for _, entry := range compiled {
		if strings.HasPrefix(entry.Name(), strings.TrimSuffix(filepath.Base(path), "py")) {
			os.Remove(filepath.Join(cache, entry.Name()))
		}
	}
	return s.host.Files.Store(path, strings.NewReader(file.Content))
}

// save writes the index, and removes the folders that no job has used for days. A failure costs only time or space.
func (s *store) save() {
	if !s.unsaved {
		return
	}
	s.unsaved = false
	var all []keptAnswer
	for _, kept := range s.answers {
		all = append(all, *kept)
		if kept.Folder != "" {
			_ = os.Chtimes(s.path(kept.Folder), time.Now(), time.Now())
		}
	}
	if data, err := wire.Marshal(all); err == nil {
		_ = s.host.Files.Store(s.path(indexFile), bytes.NewReader(data))
	}
	entries, _ := os.ReadDir(s.path(""))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && time.Since(info.ModTime()) > keptDays*day {
			_ = os.RemoveAll(s.path(entry.Name()))
		}
	}
}
