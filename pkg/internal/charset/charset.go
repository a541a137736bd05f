// Package charset turns a file's bytes into text, and an edited text back into the same encoding.
package charset

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Encoding is one that kubectl reads: UTF-8, or UTF-16 with a byte order mark.
type Encoding struct {
	mark  string
	codec encoding.Encoding
}

var (
	utf16Little = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16Big    = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	// UTF-8 passes through as it is, so that a stray Latin-1 byte can be named and mended.
	encodings = []Encoding{
		{"\xff\xfe", utf16Little}, {"\xfe\xff", utf16Big}, {"\xef\xbb\xbf", encoding.Nop}, {"", encoding.Nop},
	}
)

// Decode fails where Encode would not give the same bytes back, since an edit must lose none.
func Decode(content []byte) (string, Encoding, error) {
	i := slices.IndexFunc(encodings, func(e Encoding) bool { return bytes.HasPrefix(content, []byte(e.mark)) })
	found := encodings[i]
	body := string(content[len(found.mark):])
	text, _ := found.codec.NewDecoder().String(body) // it replaces what is not valid
	again, _ := found.codec.NewEncoder().String(text)
	if again != body {
		return "", found, errors.New("the text is not valid UTF-16")
	}
	return text, found, nil
}

// Encode is for an Encoding that Decode gave.
func (e Encoding) Encode(text string) []byte {
	body, _ := e.codec.NewEncoder().String(text) // every character has a form in UTF-16
	return []byte(e.mark + body)
}

// FromUTF16 is for damaged input, which may have lost its mark or its end. It gives any other text as it is.
func FromUTF16(data string) string {
	var codec encoding.Encoding
	switch {
	case len(data) < 2:
		return data
	case data[:2] == "\xff\xfe", data[0] != 0 && data[1] == 0:
		codec = utf16Little
	case data[:2] == "\xfe\xff", data[0] == 0 && data[1] != 0:
		codec = utf16Big
	default:
		return data
	}
	text, _ := codec.NewDecoder().String(data)
	return strings.TrimPrefix(text, "\ufeff")
}
