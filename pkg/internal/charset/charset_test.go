package charset

import "testing"

func TestTextGoesBackInTheEncodingThatItCameIn(t *testing.T) {
	for content, want := range map[string]string{
		"a\xe9":                         "a\xe9",
		"\xef\xbb\xbfa\xe9":             "a\xe9",
		"\xff\xfea\x00\x3d\xd8\x00\xde": "a😀",
		"\xfe\xff\x00a\x00\xe9":         "aé",
		"\xff\xfe\xff\xfea\x00":         "\ufeffa",
	} {
		text, found, err := Decode([]byte(content))
		if err != nil || text != want || string(found.Encode(text)) != content {
			t.Errorf("%q gives %q, and then %q: %v", content, text, found.Encode(text), err)
		}
	}
}

func TestUTF16ThatAnEditWouldChangeIsRefused(t *testing.T) {
	for _, content := range []string{"\xff\xfea\x00b", "\xff\xfe\x3d\xd8a\x00"} {
		_, _, err := Decode([]byte(content))
		if err == nil {
			t.Errorf("%q was taken", content)
		}
	}
}

func TestDamagedUTF16IsRead(t *testing.T) {
	for data, want := range map[string]string{
		"a\x00\xe9\x00": "aé", "\x00a\x00\xe9": "aé", "\xff\xfea\x00b": "a\ufffd", "\x00\x00": "\x00\x00", "ab": "ab",
	} {
		got := FromUTF16(data)
		if got != want {
			t.Errorf("%q gives %q", data, got)
		}
	}
}
