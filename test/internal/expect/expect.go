//go:build unix

// Package expect holds the assertions of the black-box tests. Each ends its test on failure.
package expect

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-belay/belay/test/internal/shell"
)

// NoError expects nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal shows the difference, if there is one.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// Contains expects each of the parts in the text.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

// Lacks expects none of the parts in the text.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q in:\n%s", part, text)
		}
	}
}

// Exit expects an exit status, and each of the parts on one stream or the other.
func Exit(t testing.TB, result shell.Result, code int, parts ...string) shell.Result {
	t.Helper()
	if result.Code != code {
		t.Fatalf("want exit %d, but %s", code, result)
	}
	Contains(t, result.Output, parts...)
	return result
}

// OK expects success, and gives the standard output without its surrounding space.
func OK(t testing.TB, result shell.Result, parts ...string) string {
	t.Helper()
	return strings.TrimSpace(Exit(t, result, 0, parts...).Stdout)
}

// Error expects the form that every error has: no result, one line with the cause, and a hint.
func Error(t testing.TB, result shell.Result, code int, cause, hint string) {
	t.Helper()
	Exit(t, result, code)
	lines := strings.Split(strings.TrimSuffix(result.Stderr, "\n"), "\n")
	if result.Stdout != "" || len(lines) != 2 || !strings.HasPrefix(lines[0], "error: ") || !strings.HasPrefix(lines[1], "hint: ") {
		t.Fatalf("want one error line and one hint on stderr, but %s", result)
	}
	Contains(t, lines[0], cause)
	Contains(t, lines[1], hint)
}

// JSON expects the standard output to be one document of schema version 1, and decodes it.
func JSON[Document any](t testing.TB, result shell.Result) Document {
	t.Helper()
	var document Document
	var header struct{ SchemaVersion int }
	if json.Unmarshal([]byte(result.Stdout), &header) != nil || header.SchemaVersion != 1 {
		t.Fatalf("want one JSON document of schema version 1, but %s", result)
	}
	NoError(t, json.Unmarshal([]byte(result.Stdout), &document))
	return document
}

// Output waits for a regular expression in a running command's output, and gives its submatches.
func Output(t testing.TB, log *shell.Log, pattern string) []string {
	t.Helper()
	match, err := log.Await(t.Context(), pattern)
	NoError(t, err)
	return match
}

// Eventually waits until check passes.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	var last error
	_ = wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, shell.Patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	NoError(t, last)
}
