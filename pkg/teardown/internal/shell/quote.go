package shell

import (
	"fmt"

	"al.essio.dev/pkg/shellescape"
)

// Script is text for a POSIX shell. Make one from a literal, or with Line, never from data.
type Script string

// Words are data for a script: each reaches its command as one argument, whatever it holds.
type Words []string

// Line fills each %s of a script with a quoted word.
func Line(format Script, words ...string) Script {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = shellescape.Quote(word)
	}
	return Script(fmt.Sprintf(string(format), quoted...)) + "\n"
}

// Each runs body once for each word, with the word in $word.
func Each(words Words, body Script) Script {
	if len(words) == 0 {
		return ":\n"
	}
	return "for word in " + Script(shellescape.QuoteCommand(words)) + "; do " + body + "; done\n"
}

// Batched gives the words to a command, in as many calls as the limit on arguments needs.
func Batched(command Script, words Words) Script {
	if len(words) == 0 {
		return ":\n"
	}
	return `printf '%s\0' ` + Script(shellescape.QuoteCommand(words)) + " | xargs -0 " + command + "\n"
}
