package protocol

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTheManualHasEveryRecordsFieldsInOrder keeps docs/protocol.md good enough to write a client from.
func TestTheManualHasEveryRecordsFieldsInOrder(t *testing.T) {
	manual, err := os.ReadFile("../../docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\w+) \\| (`.*) \\|$").FindAllStringSubmatch(string(manual), -1) {
		documented[row[1]] = strings.ReplaceAll(strings.Join(regexp.MustCompile("`\\w+`").FindAllString(row[2], -1), ""), "_", "")
	}
	sources, _ := filepath.Glob("*.go")
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Name.Name == "Fields" {
				record := method.Recv.List[0].Type.(*ast.StarExpr).X.(*ast.Ident).Name
				if coded := codedFields(method); coded != documented[record] {
					t.Errorf("%s codes %s, and the manual says %s", record, coded, documented[record])
				}
			}
		}
	}
}

func codedFields(method *ast.FuncDecl) (fields string) {
	for node := range ast.Preorder(method.Body) {
		if address, ok := node.(*ast.UnaryExpr); ok {
			fields += "`" + strings.ToLower(address.X.(*ast.SelectorExpr).Sel.Name) + "`"
		}
	}
	return fields
}
