package sample

import (
	"os"
	"testing"
)

func TestPasses(t *testing.T) { t.Log("noise") }

func TestFails(t *testing.T) { t.Error("the first line\nthe second line") }

func TestSkips(t *testing.T) { t.Skip("the reason") }

func TestNeverEnds(t *testing.T) {
	t.Log("last words")
	os.Exit(3)
}
