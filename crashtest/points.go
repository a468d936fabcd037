package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stint/stint/projection"
)

// exemptType is written only by `stint repair`, so no service can be killed committing it.
const exemptType = "repaired"

// listPoints finds the crash points in the product's source.
func listPoints(source string) (points []string, err error) {
	err = filepath.WalkDir(source, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && isHit(call.Fun) {
				literal, ok := call.Args[0].(*ast.BasicLit)
				if !ok {
					return fmt.Errorf("%s: the name of a crash point must be a literal", path)
				}
				name, _ := strconv.Unquote(literal.Value) // it compiles, so it is a string
				points = append(points, name)
			}
		}
		return nil
	})
	slices.Sort(points)
	if distinct := len(slices.Compact(slices.Clone(points))); err == nil && (distinct < len(points) || distinct == 0) {
		err = fmt.Errorf("each crash point needs a name of its own: %v", points)
	}
	return points, err
}

func isHit(function ast.Expr) bool {
	selector, ok := function.(*ast.SelectorExpr)
	if !ok {
		return false
	}
	pkg, ok := selector.X.(*ast.Ident)
	return ok && pkg.Name == "crashpoint" && strings.HasPrefix(selector.Sel.Name, "Hit")
}

// A target is a crash point and, for a point in a commit, a type that the commit holds.
type target struct{ point, event string }

func (t target) String() string { return strings.TrimSuffix(t.point+"@"+t.event, "@") }

func (t target) in(steps ...string) bool {
	step, _, _ := strings.Cut(t.point, ".")
	return slices.Contains(steps, step)
}

func (t target) atStart() bool { return t.in("create", "recover") || t.event == "service_started" }
func (t target) atStop() bool  { return t.in("stop", "close") || t.event == "service_stopped" }

// targets lists what the round must reach.
func (r *round) targets(points []string) (targets []target) {
	var boundaries []string
	for _, point := range points {
		if t := (target{point: point}); t.in("commit", "reply") {
			boundaries = append(boundaries, point)
		} else {
			targets = append(targets, t)
		}
	}
	for i, eventType := range projection.Types() {
		for j, point := range boundaries {
			inTurn := (uint64(i)+r.seed)%uint64(len(boundaries)) == uint64(j)
			if eventType.String() != exemptType && (r.passes > 0 || inTurn) {
				targets = append(targets, target{point, eventType.String()})
			}
		}
	}
	return targets
}
