package main

import (
	"bytes"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestEachResultIsShownAndOnlyAPassIsQuiet(t *testing.T) {
	events, _ := exec.CommandContext(t.Context(), "go", "test", "-json", "./testdata/sample").Output()
	var shown strings.Builder
	if err := relay(bytes.NewReader(events), &shown); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`\A--- PASS: TestPasses \(\d+\.\d\ds\)
--- FAIL: TestFails \(.*\)
.*: the first line
.*the second line
--- SKIP: TestSkips \(.*\)
.*: the reason
(?s:.*)FAIL\t.*/sample\t`)
	if !want.MatchString(shown.String()) || !strings.Contains(shown.String(), "last words") {
		t.Error(shown.String())
	}
}
