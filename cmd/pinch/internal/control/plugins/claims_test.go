package plugins

import (
	"fmt"
	"strings"
	"testing"

	"pinch/internal/proto/wire"
)

func TestClaims(t *testing.T) {
	for text, want := range map[string]string{
		"def a(): pass\ndef _b(): pass\nclass C:\n  def d(self): pass\n":  "[file] [a]",
		"def a():\n  local = 1\n  def inner(): pass\nb = c = a\n":         "[file] [a b c]",
		"if X:\n\tdef a(): pass\nelse:\n\tb, c = _make()\n":               "[file] [a b c]",
		"'''\ndef a(): pass\n'''\n# def b():\ndef c(x='#('): pass\nd = 1": "[file] [c d]",
		"def a(\nb=1,\n): pass\nasync def c(): pass\n":                    "[file] [a c]",
		"\ufeffdef a():\r\n  x = 1 + \\\r\n2\r\n  y = 1\r\n":              "[file] [a]",
		"__func_alias__ = {\n  'list_': 'list',\n}\ndef list_(): pass":    "[file] [list list_]",
		"def __virtual__():\n  global a, b\n  return True":                "[file] [a b]",
		"def a():\r  x = 1\rdef b(): pass\r":                              "[file] [a b]",
		"from other import *":                                             "[file] [] open",
		"for n in NAMES: globals()[n] = _make(n)":                         "[file] [] open",

		"__virtualname__ = 'x'": "[file] []",
		"__virtualname__: str = \"x\"\ndef __virtual__(): return True":              "[file x] []",
		"def __virtual__():\n  if A: return 'x'\n  return False, 'missing'":         "[file x] []",
		"def __virtual__():\n  return ('x' if A else False)":                        "[file x] []",
		"_NAME = 'x'\n__virtualname__ = _NAME\ndef __virtual__(): return True":      "[file x] []",
		"__virtual_aliases__ = ('x',\n 'y')":                                        "[file x y] []",
		"def __virtual__():\n  return _choose()\ndef _choose():\n  return 'hidden'": "[file] [] unnamed",

		"@jinja_filter('x')\ndef _a(): pass\n@salt.utils.decorators.jinja.jinja_test()\ndef b(): pass": "[file] [b] filter x test b",
	} {
		if got := summary(claimsOf("file", text)); got != want {
			t.Errorf("%q claims %s, want %s", text, got, want)
		}
	}
}

func summary(p wire.Plugin) string {
	words := append([]string{fmt.Sprint(p.Modules, p.Functions)}, p.Jinja...)
	if p.Open {
		words = append(words, "open")
	}
	if p.Unnamed {
		words = append(words, "unnamed")
	}
	return strings.Join(words, " ")
}
