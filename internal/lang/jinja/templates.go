package jinja

import (
	"errors"
	"io/fs"
	"strings"

	"pinch/internal/lang/value"
)

// unit is one run of a template together with those that it extends.
type unit struct {
	vars   *scope
	out    *strings.Builder
	parent *source // Set by extends, until it has its turn.
	blocks map[string][]block
}

type block struct {
	*blockStatement
	file *source
}

func (u *unit) addBlocks(file *source) {
	for name, statement := range file.blocks {
		if u.blocks == nil {
			u.blocks = map[string][]block{}
		}
		u.blocks[name] = append(u.blocks[name], block{statement, file})
	}
}

// printsOnlyBlocks reports that a template has extended another, after which only its blocks print.
func (s *state) printsOnlyBlocks() bool { return s.at.unit.parent != nil && s.out == s.at.unit.out }

func (s *state) runTemplate(file *source, context *scope) *scope {
	u := &unit{vars: context.child(), out: s.out}
	u.addBlocks(file)
	outer, entered := s.autoescape, 0
	s.at.unit, s.autoescape = u, false
	s.run(file.body, u.vars)
	for ; u.parent != nil; entered++ {
		file, u.parent = u.parent, nil
		s.enter("extended", position{file: file, unit: u})
		s.run(file.body, u.vars)
	}
	for range entered {
		s.leave()
	}
	s.autoescape = outer
	return u.vars
}

// load returns the first of the templates that exists, or nil when none does and that is allowed.
func (s *state) load(names Value, how string, optional bool) *source {
	choices, isList := value.Items(names)
	if !isList {
		choices = []Value{defined(names)}
	}
	missing := errorOf("the list of templates is empty")
	for _, choice := range choices {
		if IsUndefined(choice) {
			continue
		}
		name, ok := Text(choice)
		if !ok {
			Fail("the name of a template must be a string, not %s", value.TypeName(choice))
		}
		if file := s.loaded[name]; file != nil {
			return file
		}
		if s.Loader == nil {
			Fail("template '%s' cannot be loaded from here", name)
		}
		file, err := s.Loader(name)
		if file.Globals != nil {
			s.globals = &scope{parent: s.base, large: file.Globals, shared: true}
		}
		if errors.Is(err, fs.ErrNotExist) {
			missing = err
			continue
		}
		Raise(err)
		return s.compile(name, file, how)
	}
	if !optional {
		Raise(missing)
	}
	return nil
}

func (s *state) compile(name string, file File, how string) *source {
	loaded := &source{File: file}
	s.enter(how, position{file: loaded})
	loaded.template = s.Language.parse(s.Syntax, file.Text)
	s.leave()
	if s.loaded == nil {
		s.loaded = map[string]*source{}
	}
	s.loaded[name] = loaded
	return loaded
}

// module is an imported template. As text it is the template's output.
type module struct {
	name, text string
	vars       *scope
}

func (*module) TypeName() string { return "TemplateModule" }
func (m *module) Repr() string   { return "<TemplateModule '" + m.name + "'>" }
func (m *module) String() string { return m.text }

func (m *module) Attr(name string) (Value, bool) {
	v, ok := m.vars.own(name)
	return v, ok && !m.vars.imported[name] && !strings.HasPrefix(name, "_")
}

// ModuleOutput returns the name and output of an imported template.
func ModuleOutput(v Value) (name, text string, ok bool) {
	if m, ok := v.(*module); ok {
		return m.name, m.text, true
	}
	return "", "", false
}

// module runs a file afresh in a context, or only once in a render without one.
func (s *state) module(file *source, how string, context *scope) *module {
	if context == nil {
		if file.module == nil {
			file.module = s.module(file, how, s.globals)
		}
		return file.module
	}
	m := &module{name: file.Name}
	s.enter(how, position{file: file})
	m.text = s.capture(func() { m.vars = s.runTemplate(file, context) })
	s.leave()
	return m
}

func (i *importStatement) run(s *state, vars *scope) flow {
	file := s.load(s.eval(i.name, vars), "imported", false)
	var context *scope
	if i.withContext {
		context = vars.snapshot()
	}
	m := s.module(file, "imported", context)
	if i.filter != nil {
		vars.set(i.as, i.filter.apply(s, vars, m))
		return proceed
	}
	if vars.imported == nil {
		vars.imported = map[string]bool{}
	}
	if i.as != "" {
		vars.set(i.as, m)
		vars.imported[i.as] = true
	}
	for n, name := range i.names {
		v, ok := m.Attr(name)
		if !ok {
			v = s.undefined("the template " + file.Name + " does not export the name '" + name + "'")
		}
		vars.set(i.aliases[n], v)
		vars.imported[i.aliases[n]] = true
	}
	return proceed
}

func (i *includeStatement) run(s *state, vars *scope) flow {
	switch file := s.load(s.eval(i.name, vars), "included", i.ignoreMissing); {
	case file != nil && i.withContext:
		s.enter("included", position{file: file})
		s.runTemplate(file, vars)
		s.leave()
	case file != nil:
		s.write(s.module(file, "included", nil).text, false)
	}
	return proceed
}

func (e *extendsStatement) run(s *state, vars *scope) flow {
	u := s.at.unit
	if u.parent != nil {
		Fail("a template can extend only one other")
	}
	u.parent = s.load(s.eval(e.name, vars), "extended", false)
	u.addBlocks(u.parent)
	return proceed
}

func (b *blockStatement) run(s *state, vars *scope) flow {
	if s.printsOnlyBlocks() {
		return proceed
	}
	u := s.at.unit
	if b.required && len(u.blocks[b.name]) < 2 {
		Fail("required block '%s' not found", b.name)
	}
	if !b.scoped {
		vars = u.vars
	}
	(&blockReference{u, u.blocks[b.name], vars}).write(s)
	return proceed
}

// blockReference is a block, followed by those that it overrides.
type blockReference struct {
	unit  *unit
	chain []block
	vars  *scope
}

func (*blockReference) TypeName() string { return "BlockReference" }
func (*blockReference) Repr() string     { return "<BlockReference>" }

func (r *blockReference) Attr(name string) (Value, bool) {
	return &blockReference{r.unit, r.chain[1:], r.vars}, name == "super" && len(r.chain) > 1
}

func (r *blockReference) write(s *state) {
	b, vars := r.chain[0], r.vars.child()
	super, ok := r.Attr("super")
	if !ok {
		super = s.undefined("there is no parent block called '" + b.name + "'")
	}
	vars.set("super", super)
	s.enter("called", position{file: b.file, unit: r.unit})
	s.run(b.body, vars)
	s.leave()
}

func (r *blockReference) call(s *state, _ *scope, _ value.Args) Value {
	return s.safe(s.capture(func() { r.write(s) }))
}

// A unit is what a template calls self.
func (*unit) TypeName() string { return "TemplateReference" }
func (*unit) Repr() string     { return "<TemplateReference>" }

func (u *unit) Attr(name string) (Value, bool) {
	return &blockReference{u, u.blocks[name], u.vars}, u.blocks[name] != nil
}
