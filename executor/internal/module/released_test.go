package module

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pinch/internal/dev/released"
	"pinch/internal/salt/bind"
)

func TestReleasedFunctions(t *testing.T) {
	released.Hold(t, "../../..", "functions", declaredNames(Functions()))
}

func TestReleasedStates(t *testing.T) {
	released.Hold(t, "../../..", "states", declaredNames(States()))
}

// declaredNames lists each declaration, and each way to give it an argument.
func declaredNames[T any](table map[string]T) released.Names {
	names := released.Names{}
	for name, declaration := range table {
		names[name] = nil
		positional := positions(declaration)
		for i, p := range bind.Of(declaration).Params {
			var facts []string
			if i < positional {
				facts = append(facts, fmt.Sprint("position ", i+1))
			}
			if !p.Required {
				facts = append(facts, "optional")
			}
			switch p.Kind {
			case bind.Lacked: // It takes only False, which is not worth a promise.
				if !released.Writing() {
					names[name+" "+p.Name] = facts
				}
			case bind.RestPositional:
				names[name+" *args"] = facts
			case bind.RestKeywords:
				names[name+" **kwargs"] = nil
			default:
				names[name+" "+p.Name] = append(facts, "supported")
			}
			for _, alias := range p.Aliases {
				names[name+" "+alias] = []string{"alias of " + p.Name}
			}
		}
	}
	return names
}

// positions is how many of a declaration's parameters can be given by position. *args counts as one.
func positions(declaration any) int {
	params := bind.Of(declaration).Params
	if order := lastOrder(reflect.TypeOf(declaration)); order != "" {
		params = params[:strings.Count(order, ",")+1]
	}
	for i, p := range params {
		switch p.Kind {
		case bind.RestPositional:
			return i + 1
		case bind.RestKeywords:
			return i
		}
	}
	return len(params)
}

// lastOrder returns the tag of the bind.Order that counts, if there is one.
func lastOrder(t reflect.Type) (order string) {
	for field := range t.Fields() {
		if field.Type == reflect.TypeFor[bind.Order]() {
			order = field.Tag.Get("arg")
		} else if field.Anonymous && field.Tag.Get("arg") == "" {
			order = cmp.Or(lastOrder(field.Type), order)
		}
	}
	return order
}
