package console

import (
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\u009b\u202eb\r\n\\u001bc"

func TestTextFromElsewhereStaysText(t *testing.T) {
	var written strings.Builder
	s := &Stream{writer: &written, coloured: true}
	s.Printf("%s %s\n", hostile, s.Good(hostile))
	s.Table("", [][]string{{hostile, "x"}})
	if err := s.JSON([]string{hostile}); err != nil {
		t.Fatal(err)
	}
	const clean = `a[2Jb \u001bc`
	want := clean + " \x1b[32m" + clean + "\x1b[0m\n" + clean + "  x\n" + "[\n  \"a[2Jb \\\\u001bc\"\n]\n"
	if written.String() != want {
		t.Errorf("\n got %q\nwant %q", written.String(), want)
	}
}
