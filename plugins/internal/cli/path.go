package cli

import (
	"errors"
	"path/filepath"
)

// Path is a flag's file or folder. It is made absolute, so that it holds from any folder. The help calls it
// a FILE, unless the flag's usage has another word in backquotes, such as `DIR`.
type Path string

func (p *Path) String() string { return string(*p) }

// Type is for pflag.
func (p *Path) Type() string { return "FILE" }

// Set is for pflag.
func (p *Path) Set(text string) error {
	if text == "" {
		return errors.New("the path is empty")
	}
	absolute, err := filepath.Abs(text)
	*p = Path(absolute)
	return err
}
