package console

// Interject is Printf for one line while another program has the terminal, perhaps in raw mode,
// where a line feed alone does not return to the margin.
func (s *Stream) Interject(format string, args ...any) {
	if s.terminal {
		format += "\r"
	}
	s.Printf(format+"\n", args...)
}
