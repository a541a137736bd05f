package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
)

// InvalidError is a file that kubectl cannot load. Reason quotes no value from the file.
type InvalidError struct {
	Position
	Reason string
}

func (e *InvalidError) Error() string { return fmt.Sprintf("%s: %s", e.Position, e.Reason) }

func unreadable(path string, err error) *InvalidError {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return &InvalidError{Position{File: path}, "it cannot be read: " + err.Error()}
}

// client-go's messages can quote the file: that for a duplicate name prints every user's keys.
// So only these parts of them, which are the parsers' own fixed words, are passed on.
var (
	syntaxMessage = regexp.MustCompile(`^(?:error converting YAML to JSON: )?yaml: (?:line (\d+): )?((?:[a-zA-Z0-9 <>%-]|'.')+(?: or '.')?)$`)
	typeMessage   = regexp.MustCompile(`cannot unmarshal (\w+) into Go struct field \w*\.([\w.-]+) of type`)
)

// explain says why client-go refused a file.
func explain(f *file, content []byte, cause error) *InvalidError {
	invalid := func(line int, format string, args ...any) *InvalidError {
		return &InvalidError{Position{f.path, line}, fmt.Sprintf(format, args...)}
	}
	if reason := foreignContent(content); reason != "" {
		return invalid(1, "%s", reason)
	}
	if match := syntaxMessage.FindStringSubmatch(cause.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		return invalid(line, "it is not valid YAML: %s", match[2])
	}
	if document, err := f.document(); err == nil {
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

// foreignContent recognises what a download or a template saves in a kubeconfig's place.
func foreignContent(content []byte) string {
	content = bytes.TrimSpace(content)
	decoded, err := base64.StdEncoding.DecodeString(string(content))
	switch {
	case bytes.HasPrefix(content, []byte("<<")):
		return "it starts with a heredoc marker, which was saved with the content"
	case bytes.HasPrefix(content, []byte("<")):
		return "it is a web page, not a kubeconfig: a download probably met a login page"
	case err == nil && bytes.Contains(decoded, []byte("clusters")):
		return "the whole file is base64-encoded"
	}
	return ""
}

// findFault looks for a name that a list holds twice, or embedded data that is not base64.
func findFault(node *yaml.Node) (line int, reason string) {
	firstLines := map[string]int{}
	for i, child := range node.Content {
		if name, named := nameOf(child); named && node.Kind == yaml.SequenceNode {
			if first, seen := firstLines[name]; seen {
				return child.Line, fmt.Sprintf("the name %q is defined twice, on lines %d and %d", name, first, child.Line)
			}
			firstLines[name] = child.Line
		}
		if isValue := node.Kind == yaml.MappingNode && i%2 == 1; isValue {
			key := node.Content[i-1].Value
			if key == "env" || key == "extension" { // free-form: kubectl checks neither
				continue
			}
			if _, err := base64.StdEncoding.DecodeString(child.Value); err != nil && isDataField(key) {
				return child.Line, key + " is not base64" + pemRemark(child.Value)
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

func pemRemark(value string) string {
	if strings.Contains(value, "-----BEGIN") {
		return ": it holds the PEM text itself"
	}
	return ""
}

func nameOf(item *yaml.Node) (name string, named bool) {
	for i := 0; item.Kind == yaml.MappingNode && i < len(item.Content); i += 2 {
		if item.Content[i].Value == "name" {
			return item.Content[i+1].Value, true
		}
	}
	return "", false
}
