package saltjinja

import (
	"bytes"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"pinch/internal/lang/digest"
	"pinch/internal/lang/jinja"
)

// systemFilters look at the machine that renders the template.
func systemFilters() jinja.Funcs {
	return jinja.Funcs{
		"which": onHost("which", "exe", which),
		"file_hashsum": onHost("file_hashsum", "path, form='sha256', chunk_size=65536", func(c *jinja.Call) Value {
			if info := jinja.Must(os.Stat(c.Text(0))); !info.Mode().IsRegular() {
				jinja.Fail("file_hashsum(): %s is not a regular file", c.Text(0))
			}
			return jinja.Must(digest.File(c.Text(1), c.Text(0)))
		}),
		"is_empty": onHost("is_empty", "filename", func(c *jinja.Call) Value {
			info, err := os.Stat(c.Text(0))
			return err == nil && info.Size() == 0
		}),
		"is_text_file": onHost("is_text_file", "fp_, blocksize=512", func(c *jinja.Call) Value {
			head, ok := headOf(c.Text(0), min(c.Int(1), jinja.MaxTextBytes))
			return ok && !bytes.Contains(head, []byte{0}) && (utf8.Valid(head) || !mostlyUnprintable(head))
		}),
		"is_bin_file": onHost("is_bin_file", "path", func(c *jinja.Call) Value {
			head, _ := headOf(c.Text(0), sniffedBytes)
			return LooksBinary(string(head))
		}),
		"list_files": onHost("list_files", "directory", func(c *jinja.Call) Value {
			return listFiles(c, []string{c.Text(0)}, c.Text(0), nil)
		}),
		"get_uid": onHost("get_uid", "user", func(c *jinja.Call) Value {
			if c.Args[0] == nil {
				return os.Geteuid()
			}
			if account, err := user.Lookup(c.Text(0)); err == nil {
				return toNumber(account.Uid)
			}
			return nil
		}),
	}
}

// onHost declares a filter that looks at this machine or its network.
func onHost(name, signature string, run func(*jinja.Call) Value) *jinja.Func {
	return jinja.Define(signature, func(c *jinja.Call) Value {
		if policy, ok := c.Context().Value(functionsKey{}).(Policy); ok {
			jinja.Raise(policy.Reach("the filter " + name))
		}
		return run(c)
	})
}

const sniffedBytes = 2048

// LooksBinary is Salt's guess, from the start of a file, that it is not text.
func LooksBinary(content string) bool {
	head := []byte(content[:min(len(content), sniffedBytes)])
	return bytes.Contains(head, []byte{0}) || !utf8.Valid(head) || mostlyUnprintable(head)
}

func mostlyUnprintable(data []byte) bool {
	unprintable := 0
	for _, b := range data {
		if (b < ' ' || b > '~') && !slices.Contains([]byte("\n\r\t\f\b"), b) {
			unprintable++
		}
	}
	return unprintable*10 > len(data)*3
}

func headOf(path string, size int) ([]byte, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, int64(size)))
	return head, err == nil
}

func which(c *jinja.Call) Value {
	if !c.Bool(0) {
		return nil
	}
	const usual = ":/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"
	for _, folder := range filepath.SplitList(":" + os.Getenv("PATH") + usual) {
		path := c.Text(0)
		if folder != "" {
			path = filepath.Join(folder, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return nil
}

// listFiles follows links, but not back into a folder that it is inside.
func listFiles(c *jinja.Call, found []string, folder string, inside []os.FileInfo) []string {
	info, err := os.Stat(folder)
	if err != nil || !info.IsDir() || slices.ContainsFunc(inside, func(outer os.FileInfo) bool { return os.SameFile(outer, info) }) {
		return found
	}
	entries, _ := os.ReadDir(folder) // As in Salt, a folder that cannot be read is empty.
	for _, entry := range entries {
		c.Step()
		jinja.CheckItems(int64(len(found)))
		path := filepath.Join(folder, entry.Name())
		found = listFiles(c, append(found, path), path, append(inside, info))
	}
	return found
}
