package jinja

// A parsed template is never changed, so renders share it.
type template struct {
	body   []statement
	blocks map[string]*blockStatement
}

type expression interface {
	eval(s *state, vars *scope) Value
}

// flow is how a statement ended.
type flow int

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

type statement struct {
	line int
	action
}

type action interface {
	run(s *state, vars *scope) flow
}

type (
	constant struct{ value Value }
	variable struct {
		name string
		line int
	}
	listLiteral  []expression
	tupleLiteral []expression
	dictLiteral  []expression // Keys and values, alternating.
	concat       []expression
	attribute    struct {
		object expression
		name   string
		line   int
	}
	subscript struct {
		object, key expression
		line        int
	}
	sliceOf struct{ object, start, stop, step expression }
	unary   struct {
		operator string
		operand  expression
	}
	binary struct {
		operator    string
		left, right expression
		line        int
	}
	logical struct {
		isOr        bool
		left, right expression
	}
	comparison struct {
		operators []string
		operands  []expression
	}
	conditional struct{ test, then, otherwise expression }
	arguments   struct {
		positional     []expression
		names          []string
		keywords       []expression
		star, starStar expression
	}
	call struct {
		callee expression
		arguments
		line int
	}
	// filter is a filter or a test. In a filter block, the first one has no operand.
	filter struct {
		operand expression
		name    string
		isTest  bool
		fn      *Func // Nil when it is unknown.
		arguments
		line int
	}
)

// target is what is assigned to: a name, name.attribute of a namespace, or several to unpack into.
type target struct {
	name, attribute string
	parts           []target
}

type (
	textStatement  string
	printStatement struct{ value expression }
	doStatement    struct{ value expression }
	jumpStatement  flow
	ifStatement    struct {
		tests  []expression
		bodies [][]statement // One more than tests when there is an else.
	}
	forStatement struct {
		target          target
		items, test     expression
		recursive       bool
		body, otherwise []statement
	}
	setStatement struct {
		target target
		value  expression
	}
	// captureStatement filters the output of its body, then assigns it or, without a target, prints it.
	captureStatement struct {
		target  *target
		filters []*filter
		body    []statement
	}
	withStatement struct {
		assignments []setStatement
		body        []statement
	}
	autoescapeStatement struct {
		enabled expression
		body    []statement
	}
	macroStatement struct {
		name       string
		parameters []string
		defaults   []expression // Nil for a parameter that has none.
		uses       specialNames
		body       []statement
	}
	callStatement struct {
		call   *call
		caller *macroStatement
	}
	blockStatement struct {
		name             string
		scoped, required bool
		body             []statement
	}
	extendsStatement struct{ name expression }
	includeStatement struct {
		name                       expression
		ignoreMissing, withContext bool
	}
	importStatement struct {
		name           expression
		withContext    bool
		as             string  // For the whole module.
		filter         *filter // For an ImportTag.
		names, aliases []string
	}
)

// specialNames are the variables that a macro gets only when its body mentions them.
type specialNames struct{ caller, varargs, kwargs bool }
