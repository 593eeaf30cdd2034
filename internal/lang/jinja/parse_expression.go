package jinja

import (
	"maps"
	"slices"

	"pinch/internal/base/suggest"
)

type parser struct {
	*Language
	tokens  []token
	token   token // The next one to be taken.
	depth   int
	outline *Outline // Nil unless asked for.
	blocks  map[string]*blockStatement
	uses    specialNames
	inLoop  bool
	inScope bool // Inside a loop, macro or block.
	// An unknown filter is an error at once, unless it is under an if.
	unknown []*filter
	// lexerFault is what ended the tokens early.
	lexerFault any
}

func (p *parser) next() token {
	t := p.token
	if len(p.tokens) > 0 {
		p.token, p.tokens = p.tokens[0], p.tokens[1:]
	} else if p.lexerFault != nil {
		panic(p.lexerFault)
	}
	return t
}

func (t token) is(text string) bool {
	return t.text == text && (t.kind == nameToken || t.kind == operatorToken)
}

func (p *parser) at(texts ...string) bool { return slices.ContainsFunc(texts, p.token.is) }

func (p *parser) atPair(first, second string) bool {
	return p.token.is(first) && len(p.tokens) > 0 && p.tokens[0].is(second)
}

func (p *parser) take(text string) bool {
	if !p.token.is(text) {
		return false
	}
	p.next()
	return true
}

func (p *parser) takePair(first, second string) bool {
	return p.atPair(first, second) && p.take(first) && p.take(second)
}

func (p *parser) unexpected(want string) {
	syntaxError(p.token.line, "expected %s, got %s", want, p.token)
}

func (p *parser) expect(text string) {
	if !p.take(text) {
		p.unexpected("'" + text + "'")
	}
}

func (p *parser) expectKind(kind tokenKind) {
	if p.token.kind != kind {
		p.unexpected(token{kind: kind}.String())
	}
	p.next()
}

func (p *parser) name() string {
	if p.token.kind != nameToken {
		p.unexpected("a name")
	}
	return p.next().text
}

func (p *parser) nest() {
	p.depth++
	if p.depth > MaxNesting {
		syntaxError(p.token.line, "tags and brackets are nested deeper than the limit of %d", MaxNesting)
	}
}

func (p *parser) unnest() { p.depth-- }

// commas reads items up to and with a closing bracket.
func (p *parser) commas(closing string, item func()) {
	for first := true; !p.take(closing); first = false {
		if !first {
			if !p.take(",") {
				p.unexpected("',' or '" + closing + "'")
			}
			if p.take(closing) {
				return
			}
		}
		item()
	}
}

// tuple reads one item, or several with commas and no brackets.
func (p *parser) tuple(item func() expression) expression {
	first := item()
	if !p.at(",") {
		return first
	}
	items := tupleLiteral{first}
	atEnd := func() bool { return p.token.kind == blockEnd || p.token.kind == variableEnd || p.at(")") }
	for p.take(",") && !atEnd() {
		items = append(items, item())
	}
	return items
}

func (p *parser) expression() expression {
	p.nest()
	defer p.unnest()
	unknown := len(p.unknown)
	e := p.or()
	for p.take("if") {
		c := &conditional{test: p.or(), then: e}
		if p.take("else") {
			c.otherwise = p.expression()
		}
		e = c
		p.dropUnknownNames(unknown)
	}
	return e
}

func (p *parser) dropUnknownNames(from int) {
	if p.outline == nil {
		p.unknown = p.unknown[:from]
	}
}

func (p *parser) or() expression {
	e := p.and()
	for p.take("or") {
		e = &logical{true, e, p.and()}
	}
	return e
}

func (p *parser) and() expression {
	e := p.not()
	for p.take("and") {
		e = &logical{false, e, p.not()}
	}
	return e
}

func (p *parser) not() expression {
	if !p.take("not") {
		return p.comparison()
	}
	p.nest()
	defer p.unnest()
	return &unary{"not", p.not()}
}

func (p *parser) comparison() expression {
	first := p.arithmetic(0)
	var operators []string
	var rest []expression
	for {
		switch {
		case p.at("==", "!=", "<", "<=", ">", ">=", "in"):
			operators = append(operators, p.next().text)
		case p.takePair("not", "in"):
			operators = append(operators, "not in")
		case operators == nil:
			return first
		default:
			return &comparison{operators, append([]expression{first}, rest...)}
		}
		rest = append(rest, p.arithmetic(0))
	}
}

// In Jinja all of these group to the left, ** too.
var precedence = [...][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) arithmetic(level int) expression {
	if level == len(precedence) {
		return p.filtered(p.signed())
	}
	e := p.arithmetic(level + 1)
	for p.at(precedence[level]...) {
		operator, right := p.next(), p.arithmetic(level+1)
		switch parts, joined := e.(concat); {
		case operator.text != "~":
			e = &binary{operator.text, e, right, operator.line}
		case joined:
			e = append(parts, right)
		default:
			e = concat{e, right}
		}
	}
	return e
}

func (p *parser) signed() expression {
	if !p.at("-", "+") {
		return p.postfix(p.primary())
	}
	p.nest()
	defer p.unnest()
	return &unary{p.next().text, p.signed()}
}

func (p *parser) primary() expression {
	switch {
	case p.token.kind == nameToken:
		return p.word(p.next())
	case p.token.kind == numberToken:
		return &constant{p.next().number}
	case p.token.kind == stringToken:
		var text []byte
		for p.token.kind == stringToken {
			text = append(text, p.next().text...)
		}
		return &constant{string(text)}
	case p.takePair("(", ")"):
		return tupleLiteral{}
	case p.take("("):
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case p.take("["):
		var items listLiteral
		p.commas("]", func() { items = append(items, p.expression()) })
		return items
	case p.take("{"):
		var items dictLiteral
		p.commas("}", func() {
			key := p.expression()
			p.expect(":")
			items = append(items, key, p.expression())
		})
		return items
	}
	p.unexpected("an expression")
	return nil
}

func (p *parser) word(t token) expression {
	switch t.text {
	case "true", "True":
		return &constant{true}
	case "false", "False":
		return &constant{false}
	case "none", "None":
		return &constant{}
	case "caller":
		p.uses.caller = true
	case "varargs":
		p.uses.varargs = true
	case "kwargs":
		p.uses.kwargs = true
	}
	return &variable{t.text, t.line}
}

func (p *parser) postfix(e expression) expression {
	for {
		switch line := p.token.line; {
		case p.take("."):
			if _, isIndex := p.token.number.(int64); isIndex {
				e = &subscript{e, &constant{p.next().number}, line}
			} else {
				e = &attribute{e, p.name(), line}
			}
		case p.take("["):
			e = p.subscript(e, line)
		case p.at("("):
			p.noteLookup(e)
			e = &call{e, p.arguments(), line}
		default:
			p.noteLookup(e)
			return e
		}
	}
}

func literalText(e expression) (string, bool) {
	if c, ok := e.(*constant); ok {
		text, ok := c.value.(string)
		return text, ok
	}
	return "", false
}

func (p *parser) noteLookup(e expression) {
	for path := []string(nil); p.outline != nil; {
		switch node := e.(type) {
		case *attribute:
			path, e = append(path, node.name), node.object
		case *subscript:
			key, ok := literalText(node.key)
			if !ok {
				return
			}
			path, e = append(path, key), node.object
		case *variable:
			path = append(path, node.name)
			slices.Reverse(path)
			p.outline.Lookups = append(p.outline.Lookups, Lookup{path, node.line})
			return
		default:
			return
		}
	}
}

func (p *parser) subscript(object expression, line int) expression {
	optional := func() expression {
		if p.at(":", "]") {
			return &constant{}
		}
		return p.expression()
	}
	key := optional()
	if p.take(":") {
		slice := &sliceOf{object, key, optional(), &constant{}}
		if p.take(":") {
			slice.step = optional()
		}
		p.expect("]")
		return slice
	}
	if p.at(",") {
		keys := tupleLiteral{key}
		for p.take(",") {
			keys = append(keys, p.expression())
		}
		key = keys
	}
	p.expect("]")
	return &subscript{object, key, line}
}

func (p *parser) arguments() (a arguments) {
	p.expect("(")
	p.commas(")", func() {
		line, inOrder := p.token.line, a.starStar == nil
		switch {
		case p.take("*"):
			inOrder, a.star = inOrder && a.star == nil, p.expression()
		case p.take("**"):
			a.starStar = p.expression()
		case p.token.kind == nameToken && p.atPair(p.token.text, "="):
			name := p.name()
			if slices.Contains(a.names, name) {
				syntaxError(line, "keyword argument repeated: %s", name)
			}
			p.next()
			a.names, a.keywords = append(a.names, name), append(a.keywords, p.expression())
		default:
			inOrder, a.positional = inOrder && a.star == nil && a.names == nil, append(a.positional, p.expression())
		}
		if !inOrder {
			syntaxError(line, "the arguments of a call are out of order")
		}
	})
	return a
}

func (p *parser) filtered(e expression) expression {
	for {
		switch line := p.token.line; {
		case p.take("|"):
			e = p.filter(e, false)
		case p.takePair("is", "not"):
			e = &unary{"not", p.filter(e, true)}
		case p.take("is"):
			e = p.filter(e, true)
		case p.at("("):
			e = &call{e, p.arguments(), line}
		default:
			return e
		}
	}
}

func (p *parser) filter(operand expression, isTest bool) *filter {
	f := &filter{operand: operand, isTest: isTest, line: p.token.line}
	for f.name = p.name(); p.take("."); {
		f.name += "." + p.name()
	}
	if f.fn = p.table(isTest)[f.name]; f.fn == nil {
		p.unknown = append(p.unknown, f)
	}
	startsValue := p.token.kind == nameToken || p.token.kind == stringToken || p.token.kind == numberToken || p.at("[", "{")
	switch {
	case p.at("("):
		f.arguments = p.arguments()
	case isTest && p.at("is"):
		syntaxError(f.line, "tests cannot be chained with 'is'")
	case isTest && startsValue && !p.at("else", "or", "and"):
		f.positional = []expression{p.postfix(p.primary())}
	}
	return f
}

func (l *Language) table(isTest bool) Funcs {
	if isTest {
		return l.Tests
	}
	return l.Filters
}

func (l *Language) unknownName(name string, isTest bool) string {
	kind := "filter"
	if isTest {
		kind = "test"
	}
	return "no " + kind + " named '" + name + "'" + didYouMean(name, slices.Sorted(maps.Keys(l.table(isTest))))
}

func didYouMean(name string, candidates []string) string {
	if len(name) > maxShownLine {
		return ""
	}
	if closest := suggest.Closest(name, slices.Values(candidates)); closest != "" && closest != name {
		return "; did you mean '" + closest + "'?"
	}
	return ""
}
