package wire

// An executor that was installed in advance meets a newer controller, so the bytes of
// a protocol never change. testdata/protocol-N.txt has a sample of all that is sent
// under Protocol N. After a change, raise Protocol and write its file:
//
//	go test ./internal/proto/wire -run TestGolden -new-protocol

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"log/slog"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pinch/internal/base/role"
	"pinch/internal/lang/value"
)

var newProtocol = flag.Bool("new-protocol", false, "write the samples of Protocol, unless it has some")

// goldenMessages sets every field, and to a value that its neighbours do not have.
func goldenMessages() map[string]any {
	ordered := value.DictOf("z", 1, "a", 2)
	ordered.Ordered = true
	args := value.Args{Positional: []value.Value{"site"}, Keywords: value.DictOf("test", true)}
	return map[string]any{
		"hello":       hello{Protocol: Protocol},
		"pulse-terms": heartbeatTerms{MaxSilence: time.Minute},
		"cancel":      cancel{Reason: "interrupted"},
		"job": Job{
			JID: "20260316190000123456", ID: "web1", Function: "state.apply", Args: args, Opts: value.DictOf("saltenv", nil),
			Grains: value.DictOf("role", "web"), Saltenvs: []string{"base", "dev"}, LogLevel: slog.LevelDebug, Role: role.Local, Strict: true,
			Python: Python{HasPath: true, LocalPath: []string{"/opt/salt"}, Plugins: []Plugin{{
				Kind: PluginModules, Name: "a", Path: "modules/a.py", Origin: "_modules/a.py", Rival: "dev", Unreadable: "gone",
				Modules: []string{"b"}, Unnamed: true, Functions: []string{"f"}, Open: true, Jinja: []string{"filter g"},
			}}},
			AskBoot: true, Resume: &Result{Return: "so far"}, Review: Enforce, Profile: true, Stream: true, Stdin: true,
			Ahead: Ahead{NoPillar: true, Saltenv: "base", Listing: "e3b0"},
		},
		"call-review": request{Op: opCall, Name: CallReview},
		"review": Review{Data: "d", Time: 7, States: []ReviewedState{{
			Tag: "file_|-a_|-a_|-managed", Key: "k", SLS: "web", Function: "file.managed", Arguments: "a", Inputs: "i", Unseen: "u",
			Pending: true, Failed: true, Derived: true, Files: []ReviewedFile{{Path: "p", Old: "o", New: "n", Modified: 5}},
			Details: []string{"e"}, Fetched: "f", Untold: true, Reacts: true, Wait: WaitsOnFile, Awaited: "w",
		}}},
		"copy-order": CopyOrder{
			Sources: []string{"/var/log/*"}, Dest: "/srv", Into: true, MakeDest: true, MakeParents: true, Preview: true, KeepTimes: true, IgnoreModes: true,
		},
		"copy-entries": []CopyEntry{
			{Depth: 1, Name: "a", Kind: CopyFile, Named: true, Mode: 0o644, Size: 5, Modified: 7}, {Kind: CopyFolder}, {Kind: CopyLink, Text: "a"}, {Kind: CopySpecial}, {Kind: CopyUnreadable},
		},
		"copy-answer": CopyAnswer{Needs: []CopyNeed{NeedNothing, NeedContent, NeedContentIfOther}, Outcomes: []CopyOutcome{
			{Path: "/srv/a", Kind: CopyLink, Change: CopyFailed, Size: 5, Why: "no"},
			{Change: CopySame}, {Change: CopyNew}, {Change: CopyUpdated}, {Change: CopyAdjusted}, {Change: CopyLeftOut},
		}},
		"copy-names":     []string{CopyToHost, CopyFromHost, CopyPipe},
		"event-renders":  Event{Result: &Result{Renders: []Render{{Saltenv: "base", File: "top.sls", Duration: time.Millisecond}}}},
		"event-boot":     Event{Boot: &Boot{ID: "6c1f", Age: time.Hour, Starting: true}},
		"event-reboot":   Event{Result: &Result{Reboot: &Reboot{From: "6c1f", Timeout: time.Minute, Tag: "system_|-a_|-a_|-rebooted", Held: "rest"}}},
		"call-python":    request{Op: opCall, Name: CallPython},
		"python-request": PythonRequest{Known: []KnownAnswer{{Question: AskTree, Digest: "e3b0"}}, Wanted: []string{AskRuntime}},
		"python-answer": PythonAnswer{
			Question: AskImport + " a", Folder: "path", Names: []string{"path/a.py"}, Plugins: []Plugin{{Name: "a"}},
			Files: []PythonFile{{Path: "path/a.py", Content: "pass"}}, Error: "no",
		},
		"event-log":      Event{Log: &Log{Level: slog.LevelWarn, Text: "careful"}},
		"event-started":  Event{Started: "nginx", Function: "pkg.installed"},
		"event-output":   Event{Output: &Output{Command: 1, Text: "a\n", Stderr: true, End: true, CutOff: true}},
		"request-stdin":  request{Op: opPipe, Name: PipeStdin},
		"event-finished": Event{Finished: &StateResult{Tag: "pkg_|-a_|-a_|-installed", Result: value.DictOf("result", true)}},
		"event-result":   Event{Result: &Result{Return: "pong", Retcode: 2, Reason: "why", Outputter: "highstate", Grains: value.DictOf("os", "Debian"), Previewed: true}},
		"request-list":   request{Op: opList, Name: "base", Paths: []string{"e3b0"}},
		"request-hashes": request{Op: opHashes, Name: "base", Paths: []string{"a", "b/c"}},
		"request-read":   request{Op: opRead, Name: "dev", Paths: []string{"top.sls"}},
		"request-push":   request{Op: opPush, Name: "etc/motd"},
		"request-pipe":   request{Op: opPipe, Name: "copy"},
		"call-table":     request{Op: opCall, Name: CallTable},
		"call-pillar":    request{Op: opCall, Name: CallPillar, Args: args},
		"call-mine":      request{Op: opCall, Name: CallMine},
		"call-publish":   request{Op: opCall, Name: CallPublish},
		"call-ca-bundle": request{Op: opCall, Name: CallCABundle},

		"call-sdb":             request{Op: opCall, Name: CallSDB},
		"call-vault-read":      request{Op: opCall, Name: CallVaultRead},
		"call-vault-list":      request{Op: opCall, Name: CallVaultList},
		"call-saltenvs-with":   request{Op: opCall, Name: CallSaltenvsWith},
		"call-python-saltenvs": request{Op: opCall, Name: CallPythonSaltenvs},

		"response-error": response{Error: "no such saltenv"},
		"response-parts": response{More: true, Parts: []listingPart{{Digest: "e3b0", Encoded: "entries"}}},
		"listing-entries": []Entry{
			{Path: "f", Kind: File, Size: 1 << 33, Mode: 0o644, SHA256: "e3b0"}, {Path: "d", Kind: Dir, Link: "elsewhere"},
			{Path: "x", Kind: Dangling}, {Path: "y", Kind: Outside}, {Path: "z", Kind: Unreadable},
		},
		"response-hashes": response{Hashes: []string{"e3b0", ""}},
		"response-value": response{Value: value.ListOf[value.Value](
			nil, false, true, int64(-300), new(big.Int).Lsh(big.NewInt(-1), 70), 2.5, "é\xff", value.Bytes("b"),
			value.Tuple{int64(1)}, value.SetOf("s"), value.DictOf(value.Tuple{"k"}, nil), ordered,
		)},
	}
}

// A goldenContent is a file's content, and the error that cuts it short.
type goldenContent struct{ text, cutBy string }

var goldenContents = map[string]goldenContent{
	"content-empty": {},
	"content-whole": {text: "in two frames"},
	"content-cut":   {text: "half", cutBy: "disk on fire"},
}

// compressedText is long enough for a compressed block. Another release of S2 may
// compress it otherwise, so its sample is only read.
var compressedText = strings.Repeat("long ", minCompressBytes)

const compressedSample = "compressed-block"

// encodeGolden returns what today's code sends for each sample.
func encodeGolden(t *testing.T) map[string][]byte {
	encoded := map[string][]byte{}
	add := func(name string, queue func(*stream) error) {
		sent := &buffer{}
		s := &stream{conn: sent}
		if err := errors.Join(queue(s), s.flush()); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		encoded[name] = sent.Bytes()
	}
	for name, message := range goldenMessages() {
		add(name, func(s *stream) error { return s.queue(message) })
	}
	for name, c := range goldenContents {
		var content io.Reader = strings.NewReader(c.text)
		if c.cutBy != "" {
			content = io.MultiReader(content, iotest.ErrReader(errors.New(c.cutBy)))
		}
		add(name, func(s *stream) error { return s.queueContent(content, make([]byte, 8)) })
	}
	add(compressedSample, func(s *stream) error { return s.queue(cancel{compressedText}) })
	return encoded
}

func writeGolden(t *testing.T, path string, encoded map[string][]byte) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		t.Fatalf("raise Protocol first: %v", err)
	}
	defer f.Close()
	for _, name := range slices.Sorted(maps.Keys(encoded)) {
		if _, err := fmt.Fprintf(f, "%s %x\n", name, encoded[name]); err != nil {
			t.Fatal(err)
		}
	}
}

func readGolden(t *testing.T, protocol int) map[string][]byte {
	text, err := os.ReadFile(goldenPath(protocol))
	if err != nil {
		t.Fatal(err)
	}
	golden := map[string][]byte{}
	for line := range strings.Lines(string(text)) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if golden[name], err = hex.DecodeString(digits); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	return golden
}

func goldenPath(protocol int) string { return fmt.Sprintf("testdata/protocol-%d.txt", protocol) }

func streamOf(data []byte) *stream { return &stream{conn: &buffer{*bytes.NewBuffer(data)}} }

func TestGoldenBytes(t *testing.T) {
	encoded := encodeGolden(t)
	if *newProtocol {
		writeGolden(t, goldenPath(Protocol), encoded)
	}
	golden := readGolden(t, Protocol)
	for name := range golden {
		if encoded[name] == nil {
			t.Errorf("protocol %d has %s, which is no longer sent", Protocol, name)
		}
	}
	for name, got := range encoded {
		if name != compressedSample && !bytes.Equal(got, golden[name]) {
			t.Errorf("%s has changed, so Protocol must:\n got %x\nwant %x", name, got, golden[name])
		}
	}

	messages := goldenMessages()
	messages[compressedSample] = cancel{compressedText}
	for name, want := range messages {
		got := reflect.New(reflect.TypeOf(want))
		_, err := streamOf(golden[name]).receive(got.Interface(), MaxMessageBytes)
		if err != nil || !reflect.DeepEqual(got.Elem().Interface(), want) {
			t.Errorf("%s is read as %+v, %v", name, got.Elem(), err)
		}
	}
	for name, want := range goldenContents {
		text, err := io.ReadAll(&contentReader{stream: streamOf(golden[name])})
		got := goldenContent{text: string(text)}
		if err != nil {
			got.cutBy = err.Error()
		}
		if got != want {
			t.Errorf("%s is read as %+v", name, got)
		}
	}
	if len(golden[compressedSample]) >= len(compressedText) {
		t.Errorf("%s is not compressed", compressedSample)
	}
}

// The hello is how two releases find out that they differ.
func TestGoldenHelloOfEveryProtocolIsRead(t *testing.T) {
	for protocol := 1; protocol <= Protocol; protocol++ {
		var got hello
		if _, err := streamOf(readGolden(t, protocol)["hello"]).receive(&got, maxRequestBytes); err != nil || got.Protocol != protocol {
			t.Errorf("the hello of protocol %d is read as %+v, %v", protocol, got, err)
		}
	}
}

// coverage is what the samples have shown: "Type", "Type.Field" and "Type=constant".
type coverage map[string]bool

func (c coverage) add(v reflect.Value) {
	switch {
	case v.Type() == dictType:
	case v.Kind() == reflect.Pointer && !v.IsNil():
		c.add(v.Elem())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			c.add(v.Index(i))
		}
	case v.Kind() == reflect.Struct:
		c[v.Type().Name()] = true
		for field, item := range v.Fields() {
			name := v.Type().Name() + "." + field.Name
			c[name] = c[name] || !item.IsZero()
			c.add(item)
		}
	case v.CanUint():
		c[fmt.Sprint(v.Type().Name(), "=", v.Uint())] = true
	case v.Kind() == reflect.String:
		c[fmt.Sprintf("untyped string=%q", v)] = true
	}
}

func TestGoldenSamplesCoverEveryMessage(t *testing.T) {
	covered := coverage{}
	for _, message := range goldenMessages() {
		covered.add(reflect.ValueOf(message))
	}
	for _, item := range goldenMessages()["response-value"].(response).Value.(*value.List).Items {
		var e encoder
		e.value(item, 0)
		covered[fmt.Sprint("byte=", e.out[0])] = true
	}
	covered[fmt.Sprint("byte=", tagList)] = true // It holds the others.
	for name, isSet := range covered {
		if !isSet {
			t.Errorf("no sample sets %s", name)
		}
	}
	for name, key := range declaredOnTheWire(t) {
		if !covered[key] {
			t.Errorf("%s has no sample", name)
		}
	}
}

// declaredOnTheWire finds in the source the types that are sent or received, the constants
// of messages.go and the tags of values. It gives each one's key in a coverage.
func declaredOnTheWire(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("*.go") // The pattern is valid.
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	// Only the package's own types are wanted, so its imports are left unresolved.
	config, info := types.Config{Error: func(error) {}}, &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	pkg, _ := config.Check("wire", positions, files, info)

	declared := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		inMessages := positions.Position(object.Pos()).Filename == "messages.go"
		constant, isConstant := object.(*types.Const)
		_, isStruct := object.Type().Underlying().(*types.Struct)
		switch {
		case name == "Protocol":
		case isConstant && (inMessages || strings.HasPrefix(name, "tag")):
			declared[name] = strings.TrimPrefix(constant.Type().String(), "wire.") + "=" + constant.Val().String()
		case isStruct && inMessages:
			declared[name] = name
		}
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if name, ok := strings.CutPrefix(typeSent(info, node), "wire."); ok {
				declared[name] = name
			}
		}
	}
	return declared
}

// typeSent names the type of the message, if node is a call that sends or receives one.
func typeSent(info *types.Info, node ast.Node) string {
	call, ok := node.(*ast.CallExpr)
	if !ok {
		return ""
	}
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || !slices.Contains([]string{"send", "queue", "receive"}, method.Sel.Name) {
		return ""
	}
	return strings.TrimPrefix(fmt.Sprint(info.TypeOf(call.Args[0])), "*")
}
