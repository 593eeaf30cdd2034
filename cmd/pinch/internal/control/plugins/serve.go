package plugins

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

//go:embed python/main.py python/*/*.py python/salt/*/*.py python/salt/*/*/*.py
var source embed.FS

// maxQuestions bounds one request. Importing all of Salt takes about 2,000.
const maxQuestions = 20000

// An answer is kept with its digest, since every host of a job asks the same.
type answer struct {
	wire.PythonAnswer
	digest string
}

func answerTo(question string, a wire.PythonAnswer, err error) answer {
	if err != nil {
		a = wire.PythonAnswer{Error: err.Error()}
	}
	a.Question = question
	return answer{a, a.Digest()}
}

// inOwnFolder names a folder after the contents, so that no job changes the files of another.
func inOwnFolder(question string, contents map[string]string, err error) answer {
	a := wire.PythonAnswer{Files: wire.PythonFiles(contents)}
	a.Folder = question + "-" + a.Digest()[:16]
	for i, f := range a.Files {
		a.Files[i].Path = a.Folder + "/" + f.Path
	}
	return answerTo(question, a, err)
}

var runtime = sync.OnceValue(func() answer {
	contents := map[string]string{}
	err := fs.WalkDir(source, "python", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := source.ReadFile(path)
		contents[strings.TrimPrefix(path, "python/")] = string(content)
		return err
	})
	return inOwnFolder(wire.AskRuntime, contents, err)
})

// Call serves wire.CallPython.
func (s *Selection) Call(ctx context.Context, args value.Args) (value.Value, error) {
	var request wire.PythonRequest
	if len(args.Positional) != 1 {
		return nil, errors.New("a request for Python has one argument")
	}
	encoded, _ := args.Positional[0].(value.Bytes)
	if err := wire.Unmarshal([]byte(encoded), &request); err != nil {
		return nil, err
	}
	if len(request.Known)+len(request.Wanted) > maxQuestions {
		return nil, fmt.Errorf("a request for Python has more than the limit of %d questions", maxQuestions)
	}
	var answers []wire.PythonAnswer
	settled := map[string]bool{}
	for _, question := range request.Wanted {
		if !settled[question] {
			answers, settled[question] = append(answers, s.answer(question).PythonAnswer), true
		}
	}
	wanted := answers
	for _, known := range request.Known {
		if a := s.answer(known.Question); !settled[known.Question] && a.digest != known.Digest {
			answers = append(answers, a.PythonAnswer)
		}
		settled[known.Question] = true
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	reply, err := wire.Marshal(append(answers, s.library.path.likelyNext(wanted, settled)...))
	return value.Bytes(reply), err
}

func (s *Selection) answer(question string) answer {
	switch question {
	case wire.AskRuntime:
		return runtime()
	case wire.AskTree:
		return s.tree()
	}
	return s.library.path.answer(question)
}
