package jinja

import (
	"slices"
	"strings"
)

func parse(language *Language, syntax Syntax, text string, outline *Outline) *template {
	p := &parser{Language: language, outline: outline}
	p.tokens, p.lexerFault = lex(syntax, text)
	p.next()
	body := p.statements(nil)
	if len(p.unknown) > 0 {
		f := p.unknown[0]
		syntaxError(f.line, "%s", p.unknownName(f.name, f.isTest))
	}
	return &template{body, p.blocks}
}

// statements reads up to the name of one of the ending tags, or to the end of the template.
func (p *parser) statements(ends []string) (body []statement) {
	for p.token.kind != endOfTemplate {
		switch t := p.next(); {
		case t.kind == textToken:
			body = append(body, statement{t.line, textStatement(t.text)})
		case t.kind == variableStart:
			body = append(body, statement{p.token.line, &printStatement{p.tuple(p.expression)}})
			p.expectKind(variableEnd)
		case p.at(ends...):
			return body
		default:
			body = append(body, statement{p.token.line, p.tag(ends)})
			p.expectKind(blockEnd)
		}
	}
	return body
}

// body reads the end of the opening tag, the statements, and the name of the tag that ends them.
func (p *parser) body(ends ...string) (body []statement, end string) {
	p.nest()
	defer p.unnest()
	line := p.token.line
	p.take(":")
	p.expectKind(blockEnd)
	body = p.statements(ends)
	if p.token.kind == endOfTemplate {
		syntaxError(line, "this tag is never closed: the template ends before '%s'", ends[len(ends)-1])
	}
	return body, p.next().text
}

func (p *parser) bodyUntil(end string) []statement {
	body, _ := p.body(end)
	return body
}

// innerBody is body for a tag with variables of its own.
func (p *parser) innerBody(inLoop bool, ends ...string) ([]statement, string) {
	outerLoop, outerScope := p.inLoop, p.inScope
	p.inLoop, p.inScope = inLoop, true
	defer func() { p.inLoop, p.inScope = outerLoop, outerScope }()
	return p.body(ends...)
}

func (p *parser) tag(ends []string) action {
	line := p.token.line
	name := p.name()
	switch name {
	case "if":
		return p.ifTag()
	case "for":
		return p.forTag()
	case "set":
		return p.setTag()
	case "do":
		return &doStatement{p.tuple(p.expression)}
	case "print":
		var parts concat
		for ok := p.token.kind != blockEnd; ok; ok = p.take(",") {
			parts = append(parts, p.expression())
		}
		return &printStatement{parts}
	case "break", "continue":
		if !p.inLoop {
			syntaxError(line, "'%s' outside a loop", name)
		}
		if name == "break" {
			return jumpStatement(breakLoop)
		}
		return jumpStatement(continueLoop)
	case "with":
		return p.withTag()
	case "autoescape":
		return &autoescapeStatement{p.expression(), p.bodyUntil("endautoescape")}
	case "filter":
		return &captureStatement{filters: append([]*filter{p.filter(nil, false)}, p.filters()...), body: p.bodyUntil("endfilter")}
	case "macro":
		m := &macroStatement{name: p.assignable()}
		p.parameters(m)
		return p.macroBody(m, "endmacro")
	case "call":
		return p.callTag()
	case "block":
		return p.blockTag()
	case "extends":
		if p.inScope {
			syntaxError(line, "'extends' is allowed only at the top level")
		}
		return &extendsStatement{p.templateName()}
	case "include":
		return p.includeTag()
	case "import":
		return p.importTag()
	case "from":
		return p.fromTag()
	}
	if tag, ok := p.Tags[name]; ok {
		return p.addedTag(tag, line)
	}
	if len(ends) > 0 {
		syntaxError(line, "unknown tag '%s'; the open tag is waiting for '%s'", name, strings.Join(ends, "' or '"))
	}
	syntaxError(line, "unknown tag '%s'", name)
	return nil
}

func (p *parser) addedTag(tag Tag, line int) action {
	f := &filter{name: tag.Filter, fn: p.Filters[tag.Filter], line: line}
	if tag.Kind == ImportTag {
		s := p.importTag()
		s.filter = f
		return s
	}
	p.expect("as")
	if tag.Kind == LabelTag {
		p.expression()
		return &ifStatement{bodies: [][]statement{p.bodyUntil(tag.End)}}
	}
	t := p.target(false)
	return &captureStatement{&t, []*filter{f}, p.bodyUntil(tag.End)}
}

func (p *parser) ifTag() action {
	defer p.dropUnknownNames(len(p.unknown))
	s := &ifStatement{}
	for {
		s.tests = append(s.tests, p.tuple(p.or))
		body, end := p.body("elif", "else", "endif")
		s.bodies = append(s.bodies, body)
		if end == "else" {
			s.bodies = append(s.bodies, p.bodyUntil("endif"))
		}
		if end != "elif" {
			return s
		}
	}
}

func (p *parser) forTag() action {
	s := &forStatement{target: p.target(false)}
	if s.target.name == "loop" {
		syntaxError(p.token.line, "cannot assign to the special variable 'loop'")
	}
	p.expect("in")
	s.items = p.tuple(p.or)
	if p.take("if") {
		s.test = p.expression()
	}
	s.recursive = p.take("recursive")
	var end string
	if s.body, end = p.innerBody(true, "else", "endfor"); end == "else" {
		s.otherwise = p.bodyUntil("endfor")
	}
	return s
}

func (p *parser) assignable() string {
	if p.at("true", "false", "none", "True", "False", "None") {
		syntaxError(p.token.line, "cannot assign to %s", p.token)
	}
	return p.name()
}

func (p *parser) target(allowAttribute bool) target {
	p.nest()
	defer p.unnest()
	one := func() (t target) {
		if p.take("(") {
			t = p.target(false)
			p.expect(")")
		} else {
			t.name = p.assignable()
			if allowAttribute && p.take(".") {
				t.attribute = p.name()
			}
		}
		return t
	}
	parts := []target{one()}
	if !p.at(",") {
		return parts[0]
	}
	for p.take(",") && !p.at("in", ")") && p.token.kind != blockEnd {
		parts = append(parts, one())
	}
	return target{parts: parts}
}

func (p *parser) filters() (filters []*filter) {
	for p.take("|") {
		filters = append(filters, p.filter(nil, false))
	}
	return filters
}

func (p *parser) setTag() action {
	t := p.target(true)
	if p.take("=") {
		return &setStatement{t, p.tuple(p.expression)}
	}
	return &captureStatement{&t, p.filters(), p.bodyUntil("endset")}
}

func (p *parser) withTag() action {
	s := &withStatement{}
	for ok := p.token.kind != blockEnd; ok; ok = p.take(",") {
		t := p.target(false)
		p.expect("=")
		s.assignments = append(s.assignments, setStatement{t, p.expression()})
	}
	s.body = p.bodyUntil("endwith")
	return s
}

func (p *parser) parameters(m *macroStatement) {
	p.expect("(")
	p.commas(")", func() {
		name := p.assignable()
		var fallback expression
		if p.take("=") {
			fallback = p.expression()
		} else if n := len(m.defaults); n > 0 && m.defaults[n-1] != nil {
			syntaxError(p.token.line, "non-default argument follows default argument")
		}
		if slices.Contains(m.parameters, name) {
			syntaxError(p.token.line, "duplicate argument '%s'", name)
		}
		m.parameters, m.defaults = append(m.parameters, name), append(m.defaults, fallback)
	})
}

func (p *parser) macroBody(m *macroStatement, end string) *macroStatement {
	outer := p.uses
	p.uses = specialNames{}
	m.body, _ = p.innerBody(false, end)
	implicit := func(used bool, name string) bool { return used && !slices.Contains(m.parameters, name) }
	m.uses = specialNames{implicit(p.uses.caller, "caller"), implicit(p.uses.varargs, "varargs"), implicit(p.uses.kwargs, "kwargs")}
	p.uses = specialNames{outer.caller || m.uses.caller, outer.varargs || m.uses.varargs, outer.kwargs || m.uses.kwargs}
	return m
}

func (p *parser) callTag() action {
	caller := &macroStatement{name: "caller"}
	if p.at("(") {
		p.parameters(caller)
	}
	c, ok := p.expression().(*call)
	if !ok {
		syntaxError(p.token.line, "expected a call")
	}
	return &callStatement{c, p.macroBody(caller, "endcall")}
}

func (p *parser) blockTag() action {
	line := p.token.line
	s := &blockStatement{name: p.name(), scoped: p.take("scoped"), required: p.take("required")}
	if p.blocks[s.name] != nil {
		syntaxError(line, "block '%s' is defined twice", s.name)
	}
	if p.blocks == nil {
		p.blocks = map[string]*blockStatement{}
	}
	p.blocks[s.name] = s
	s.body, _ = p.innerBody(false, "endblock")
	p.take(s.name)
	for _, inner := range s.body {
		if text, ok := inner.action.(textStatement); s.required && (!ok || strings.TrimSpace(string(text)) != "") {
			syntaxError(line, "a required block can hold only comments and whitespace")
		}
	}
	return s
}

func (p *parser) templateName() expression {
	line := p.token.line
	e := p.expression()
	if p.outline != nil {
		choices, isList := e.(listLiteral)
		if !isList {
			choices = listLiteral{e}
		}
		for _, choice := range choices {
			if name, ok := literalText(choice); ok {
				p.outline.Imports = append(p.outline.Imports, Import{name, line, isList || p.atPair("ignore", "missing")})
			}
		}
	}
	return e
}

func (p *parser) withContext(fallback bool) bool {
	return p.takePair("with", "context") || !p.takePair("without", "context") && fallback
}

func (p *parser) includeTag() action {
	return &includeStatement{p.templateName(), p.takePair("ignore", "missing"), p.withContext(true)}
}

func (p *parser) importTag() *importStatement {
	s := &importStatement{name: p.templateName()}
	p.expect("as")
	s.as, s.withContext = p.assignable(), p.withContext(false)
	return s
}

func (p *parser) fromTag() action {
	s := &importStatement{name: p.templateName()}
	p.expect("import")
	for ok := true; ok && !p.atPair("with", "context") && !p.atPair("without", "context"); ok = p.take(",") {
		name := p.assignable()
		if name[0] == '_' {
			syntaxError(p.token.line, "names that start with an underscore cannot be imported")
		}
		alias := name
		if p.take("as") {
			alias = p.assignable()
		}
		s.names, s.aliases = append(s.names, name), append(s.aliases, alias)
	}
	s.withContext = p.withContext(false)
	return s
}
