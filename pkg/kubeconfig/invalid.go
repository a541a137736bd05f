package kubeconfig

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/damage"
)

// InvalidError is a file that kubectl cannot load. Reason quotes no value from the file.
type InvalidError struct {
	Position
	Reason string
	// Mendable says that Draft.Mend can make the file load.
	Mendable bool
}

func invalidAt(path string, line int, format string, args ...any) *InvalidError {
	return &InvalidError{Position: Position{path, line}, Reason: fmt.Sprintf(format, args...)}
}

func (e *InvalidError) Error() string { return fmt.Sprintf("%s: %s", e.Position, e.Reason) }

func unreadable(path string, err error) *InvalidError {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return invalidAt(path, 0, "it cannot be read: %v", err)
}

// client-go's messages can quote the file: that for a duplicate name prints every user's keys.
// So only these parts of them, which are the parsers' own fixed words, are passed on.
var (
	syntaxMessage = regexp.MustCompile(`^(?:error converting YAML to JSON: )?yaml: (?:line (\d+): )?` +
		`((?:[a-zA-Z0-9 <>%-]|'.')+(?: or '.')?)$`)
	typeMessage = regexp.MustCompile(`cannot unmarshal (\w+) into Go struct field \w*\.([\w.-]+) of type`)
)

// explain says why client-go refused a file, and whether that can be mended.
func explain(f *file, content []byte, cause error) *InvalidError {
	mended, found := mend(f.path, content)
	if len(found) > 0 {
		return &InvalidError{Position{f.path, found[0].Line}, damage.Describe(found), true}
	}
	invalid := describe(f, content, cause)
	invalid.Mendable = mended != nil
	return invalid
}

func describe(f *file, content []byte, cause error) *InvalidError {
	invalid := func(line int, format string, args ...any) *InvalidError {
		return invalidAt(f.path, line, format, args...)
	}
	text, _, err := charset.Decode(content)
	if err != nil {
		return invalid(0, "%v: it may have been cut short", err)
	}
	if named, known := damage.Name(text); known {
		return invalid(named.Line, "%s", named.What)
	}
	if match := syntaxMessage.FindStringSubmatch(cause.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		return invalid(line, "it is not valid YAML: %s", match[2])
	}
	if document := f.document; document != nil {
		if document.Root().Kind != yaml.MappingNode {
			return invalid(document.Root().Line, "it is not a kubeconfig: it has no clusters, contexts or users")
		}
		if line, reason := findFault(document.Root()); reason != "" {
			return invalid(line, "%s", reason)
		}
	}
	if match := typeMessage.FindStringSubmatch(cause.Error()); match != nil {
		return invalid(0, "%s holds the wrong kind of value (%s)", match[2], match[1])
	}
	if runtime.IsNotRegisteredError(cause) {
		return invalid(0, "it is not a kubeconfig: its apiVersion and kind are not v1 and Config")
	}
	return invalid(0, "kubectl cannot read it as a kubeconfig")
}

// findFault looks for a name that a list holds twice, or embedded data that is not base64.
func findFault(node *yaml.Node) (line int, reason string) {
	firstLines := map[string]int{}
	for i, child := range node.Content {
		if name, named := nameOf(child); named && node.Kind == yaml.SequenceNode {
			if first, seen := firstLines[name]; seen {
				return child.Line, fmt.Sprintf("the name %q is defined twice, on lines %d and %d", name, first,
					child.Line)
			}
			firstLines[name] = child.Line
		}
		if isValue := node.Kind == yaml.MappingNode && i%2 == 1; isValue {
			key := node.Content[i-1].Value
			if key == "env" || key == "extension" { // free-form: kubectl checks neither
				continue
			}
			if _, err := base64.StdEncoding.DecodeString(child.Value); err != nil && isDataField(key) {
				return child.Line, key + " is not base64" + base64Remark(child.Value)
			}
		}
		if line, reason := findFault(child); reason != "" {
			return line, reason
		}
	}
	return 0, ""
}

func isDataField(key string) bool {
	return key == "certificate-authority-data" || key == "client-certificate-data" || key == "client-key-data"
}

var notBase64 = regexp.MustCompile(`[^A-Za-z0-9+/=\r\n]`)

func base64Remark(value string) string {
	if strings.Contains(value, "-----BEGIN") {
		return ": it holds the PEM text itself"
	}
	if notBase64.MatchString(value) {
		return ": it has characters that base64 does not"
	}
	return ": it may have been cut short"
}

func nameOf(item *yaml.Node) (name string, named bool) {
	for i := 0; item.Kind == yaml.MappingNode && i < len(item.Content); i += 2 {
		if item.Content[i].Value == "name" {
			return item.Content[i+1].Value, true
		}
	}
	return "", false
}
