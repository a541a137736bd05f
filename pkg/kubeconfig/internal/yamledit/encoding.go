package yamledit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf16"
)

// encoding is named by its byte order mark.
type encoding string

const (
	utf8Plain   encoding = ""
	utf8Marked  encoding = "\xef\xbb\xbf"
	utf16Little encoding = "\xff\xfe"
	utf16Big    encoding = "\xfe\xff"
)

var utf16Orders = map[encoding]interface {
	binary.ByteOrder
	binary.AppendByteOrder
}{utf16Little: binary.LittleEndian, utf16Big: binary.BigEndian}

// Decode gives content as text, and the way back to its encoding.
func Decode(content []byte) (text string, encode func(string) []byte, err error) {
	text, encoding, err := decode(content)
	return text, encoding.encode, err
}

func decode(content []byte) (string, encoding, error) {
	for marked, order := range utf16Orders {
		body, found := bytes.CutPrefix(content, []byte(marked))
		if !found {
			continue
		}
		units := make([]uint16, len(body)/2)
		for i := range units {
			units[i] = order.Uint16(body[2*i:])
		}
		text := string(utf16.Decode(units))
		if !bytes.Equal(marked.encode(text), content) {
			return "", "", errors.New("the text is not valid UTF-16")
		}
		return text, marked, nil
	}
	if body, found := bytes.CutPrefix(content, []byte(utf8Marked)); found {
		return string(body), utf8Marked, nil
	}
	return string(content), utf8Plain, nil
}

func (e encoding) encode(text string) []byte {
	content := []byte(e)
	order, isUTF16 := utf16Orders[e]
	if !isUTF16 {
		return append(content, text...)
	}
	for _, unit := range utf16.Encode([]rune(text)) {
		content = order.AppendUint16(content, unit)
	}
	return content
}
