// Package console is where the plugins meet a person: output that cannot drive the terminal,
// colour, progress and prompts.
package console

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/fatih/color"
	"golang.org/x/term"
)

// Console holds the standard streams. Results go to Out, and all else to Err.
type Console struct {
	In       *os.File
	Out, Err *Stream
	asking   sync.Mutex
}

// New uses the process's own streams.
func New() *Console {
	c := &Console{In: os.Stdin, Out: newStream(os.Stdout, color.Output), Err: newStream(os.Stderr, color.Error)}
	c.Out.sharesScreen = c.Err
	return c
}

// Capturing writes results to out, and drops all else. It is for a command that asks nothing.
func Capturing(out io.Writer) *Console {
	return &Console{In: os.Stdin, Out: &Stream{writer: out}, Err: &Stream{writer: io.Discard}}
}

// Stream is safe for concurrent use.
type Stream struct {
	file     *os.File
	writer   io.Writer
	terminal bool
	coloured bool
	// sharesScreen is a stream whose status must make way for this one's text.
	sharesScreen *Stream

	mutex       sync.Mutex
	statusLines int
	failure     error
	// lent is set while another program asks a question.
	lent bool

	// postponed holds what is interjected during a prompt, if prompting is set.
	postponing sync.Mutex
	prompting  bool
	postponed  strings.Builder
}

func newStream(file *os.File, writer io.Writer) *Stream {
	terminal := isTerminal(file) && os.Getenv("TERM") != "dumb"
	return &Stream{file: file, writer: writer, terminal: terminal, coloured: terminal && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Styled is cleaned text that may carry this package's own colour codes.
type Styled struct{ text string }

func (s Styled) String() string { return s.text }

// Good is green on a terminal.
func (s *Stream) Good(text string) Styled { return s.paint(color.FgGreen, text) }

// Warn is yellow on a terminal.
func (s *Stream) Warn(text string) Styled { return s.paint(color.FgYellow, text) }

// Bad is red on a terminal.
func (s *Stream) Bad(text string) Styled { return s.paint(color.FgRed, text) }

// Strong is bold on a terminal.
func (s *Stream) Strong(text string) Styled { return s.paint(color.Bold, text) }

func (s *Stream) paint(attribute color.Attribute, text string) Styled {
	if !s.coloured {
		return Styled{Clean(text)}
	}
	style := color.New(attribute)
	style.EnableColor()
	return Styled{style.Sprint(Clean(text))}
}

// Printf cleans every argument but a Styled one, so text from elsewhere stays text. Use %s for all.
func (s *Stream) Printf(format string, args ...any) { s.write(cleanf(format, args...)) }

func cleanf(format string, args ...any) string {
	cleaned := make([]any, len(args))
	for i, arg := range args {
		cleaned[i] = arg
		if !isStyled(arg) {
			cleaned[i] = Clean(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, cleaned...)
}

// Interject is Printf for one line while another program has the terminal, perhaps in raw mode,
// where a line feed alone does not return to the margin.
func (s *Stream) Interject(format string, args ...any) {
	if s.terminal {
		format += "\r"
	}
	line := cleanf(format+"\n", args...)
	if !s.postpone(line) {
		s.write(line)
	}
}

// postpone keeps a prompt that nobody answers from holding up whoever has news.
func (s *Stream) postpone(line string) (postponed bool) {
	s.postponing.Lock()
	defer s.postponing.Unlock()
	if s.prompting {
		s.postponed.WriteString(line)
	}
	return s.prompting
}

// holdForPrompt keeps all else from drawing over a question.
func (s *Stream) holdForPrompt() (release func()) {
	s.Status()
	s.postponing.Lock()
	s.prompting = true
	s.postponing.Unlock()
	s.mutex.Lock()
	return func() {
		s.mutex.Unlock()
		s.postponing.Lock()
		defer s.postponing.Unlock()
		s.prompting = false
		s.write(s.postponed.String())
		s.postponed.Reset()
	}
}

// Warning interjects one.
func (s *Stream) Warning(format string, args ...any) {
	s.Interject("%s "+format, append([]any{s.Warn("warning:")}, args...)...)
}

func isStyled(arg any) bool {
	_, styled := arg.(Styled)
	return styled
}

// Paragraph prints prose, and on a terminal breaks it between words. It is not for a hint, whose
// command must stay one line to be copied.
func (s *Stream) Paragraph(indent, text string) {
	lines := []string{Clean(text)}
	if s.terminal {
		width, _ := s.size()
		lines = wrap(lines[0], width-len(indent))
	}
	s.write(indent + strings.Join(lines, "\n"+indent) + "\n")
}

// size is a guess where the terminal does not tell.
func (s *Stream) size() (width, height int) {
	width, height, err := term.GetSize(int(s.file.Fd()))
	if err != nil || width < 2 || height < 3 {
		return 80, 24
	}
	return width, height
}

// Table prints rows in columns.
func (s *Stream) Table(indent string, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Clean(cell)
		}
		_, _ = fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		s.write(strings.TrimRight(line, " \n") + "\n")
	}
}

func (s *Stream) write(text string) {
	if s.sharesScreen != nil {
		s.sharesScreen.Status()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, err := io.WriteString(s.writer, s.eraseStatus()+text)
	s.failure = cmp.Or(s.failure, err)
}

// Write is for the plugin's own text, such as its help, and cleans nothing. It leaves errors to Failure.
func (s *Stream) Write(text []byte) (int, error) {
	s.write(string(text))
	return len(text), nil
}

// Failure gives the error of the first write that failed. No write stops a command half way.
func (s *Stream) Failure() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.failure
}
