package transcript

import (
	"reflect"
	"testing"
)

func TestOnlyConsoleBlocksAndMarksBecomeSteps(t *testing.T) {
	steps, err := Parse("```sh\nskipped\n```\n<!-- test: join node1 -->\n```console\n$ one\n$ two\nerror: no\n```\n")
	want := []Step{{Arrange: "join node1"}, {Command: "one"}, {Command: "two", Shown: []string{"error: no"}}}
	if err != nil || !reflect.DeepEqual(steps, want) {
		t.Fatalf("got %+v, %v", steps, err)
	}
	if steps[1].Fails() || !steps[2].Fails() {
		t.Error("only the command that shows an error should fail")
	}
	if _, err := Parse("```console\noutput alone\n```\n"); err == nil {
		t.Error("a block without a command passes")
	}
}

func TestOutputMayDifferOnlyInWhatChangesBetweenRuns(t *testing.T) {
	step := Step{Shown: []string{"node1  evicts web-6d5f7c9b8-x2k4q", "...", "It took 2.5s for 3 mounts of 1a2b3c4d."}}
	const first, last = "node1 evicts web-7f8d9c6b5d-bq7zt\r\n", "It took 1m2s for 12 mounts of 00ff00ff.\r\n"
	for output, want := range map[string]bool{
		first + last:               true,
		first + "a\nb\n" + last:    true,
		"more\n" + first + last:    false,
		first + last + "more\n":    false,
		last + first:               false,
		first:                      false,
		"node2" + first[5:] + last: false,
	} {
		if step.Matches(output) != want {
			t.Errorf("want %t for:\n%s", want, output)
		}
	}
}

func TestLineMayBeCutShort(t *testing.T) {
	step := Step{Shown: []string{"x509: unknown ..."}}
	if !step.Matches("x509: unknown (because)\n") || step.Matches("x509: expired (because)\n") {
		t.Error("only the end of the line may differ")
	}
}

func TestReaderCopiesTheLatestID(t *testing.T) {
	got := Step{Command: "teardown --confirm 1a2b3c4d"}.Typed("put --confirm 00000000\nput --confirm 99999999 in place")
	if got != "teardown --confirm 99999999" {
		t.Error(got)
	}
}
