package remote

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func submatches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestEveryFunctionIsDefinedOnceAndUsed(t *testing.T) {
	text, err := allScripts()
	source, unread := os.ReadFile("functions.go")
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	defined := submatches(`(?m)^(\w+)\(\) \{`, text)
	named := append(submatches(`(?:Query|Act) = "(\w+)"`, string(source)), "check_claim")
	for _, name := range named {
		if !slices.Contains(defined, name) {
			t.Errorf("no script defines %s", name)
		}
	}
	for i, name := range defined {
		isCalled := regexp.MustCompile(`(?m)^[^#\n]*\b` + name + `\b[^(]`).MatchString(text)
		if slices.Contains(defined[:i], name) || !slices.Contains(named, name) && !isCalled {
			t.Errorf("%s is defined twice, or never used", name)
		}
	}
}

// canned answers every call with the same result, and remembers the calls.
type canned struct {
	result Result
	calls  []Call
}

func (*canned) Close() {}

func (c *canned) Run(_ context.Context, _ time.Duration, calls ...Call) ([]Result, error) {
	c.calls = append(c.calls, calls...)
	return slices.Repeat([]Result{c.result}, len(calls)), nil
}

func TestActNeedsAClaimAndEveryCallThenChecksIt(t *testing.T) {
	shell := &canned{}
	var traced []string
	conn := NewConn(shell, func(function string, _ []string) { traced = append(traced, function) })
	if _, err := conn.Run(t.Context(), Timeout, PrintKernel.With(), StopUnit.With("a")); err == nil || len(shell.calls) > 0 {
		t.Fatalf("without a claim: %v, after %v", err, shell.calls)
	}
	if err := conn.Claim(t.Context(), Stamps{"/a": "1 /a\n", "/b": ""}); err != nil {
		t.Fatal(err)
	}
	_, err := conn.Run(t.Context(), Timeout, PrintKernel.With(), StopUnit.With("a"))
	claim := shell.calls[0].Args
	if err != nil || !slices.Equal(claim[1:], []string{"1 /a\n", "/a", "/b"}) {
		t.Fatalf("the claim is %q: %v", claim, err)
	}
	for _, call := range shell.calls[1:] {
		if !slices.Equal(call.Guard, claim) {
			t.Errorf("%s is guarded by %q", call.Function, call.Guard)
		}
	}
	if got := strings.Join(traced, " "); got != "take_claim print_kernel stop_unit" {
		t.Errorf("the trace is %s", got)
	}
}

func TestClaimThatIsLostStaysLost(t *testing.T) {
	for result, want := range map[Result]string{
		{Status: StatusClaimLost}: "lost its claim",
		{Status: StatusUnproved, Stderr: "7 2026-01-02 03:04:05.6 +0000 /my pki/ca.crt\n"}: "/my pki/ca.crt is a credential",
	} {
		shell := &canned{result: result}
		conn := NewConn(shell, nil)
		_, _ = conn.Do(t.Context(), PrintKernel.With())
		shell.result = Result{}
		_, err := conn.Do(t.Context(), PrintKernel.With())
		if err == nil || !strings.Contains(err.Error(), want) || len(shell.calls) != 1 {
			t.Errorf("%+v gave %v", result, err)
		}
	}
}
