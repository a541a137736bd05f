package probe

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Reply is what the server said. With an error, it has only its Connection.
type Reply struct {
	Connection
	Code int
	// Kind is empty unless the reply is a Kubernetes object.
	Kind string
	// Message is the reason for a refusal, in the API server's words or a gateway's.
	Message string
	// User is who the server takes the caller for, where it says.
	User   string
	Groups []string
	// Software is the Server header, which no API server sends.
	Software string
	// RedirectsTo is the host alone, since the rest of a login page's address may hold a secret.
	RedirectsTo string
	// Clock is the server's, or zero.
	Clock time.Time
}

// IsFromAPI tells a success from that of any other web server, such as a login page.
func (r Reply) IsFromAPI() bool { return r.Code/100 == 2 && r.Kind != "" }

// LacksBackend is a gateway's word that the server behind it did not answer.
func (r Reply) LacksBackend() bool {
	return r.Kind == "" && r.Code >= http.StatusBadGateway && r.Code <= http.StatusGatewayTimeout
}

func readHeader(response *http.Response) Reply {
	reply := Reply{Code: response.StatusCode, Software: firstWords(response.Header.Get("Server"))}
	reply.Clock, _ = http.ParseTime(response.Header.Get("Date"))
	location, err := response.Location()
	if err == nil && response.StatusCode/100 == 3 {
		reply.RedirectsTo = location.Host
	}
	return reply
}

func (r *Reply) readBody(body []byte) {
	var object struct {
		Kind, Message, Error string
		Status               json.RawMessage
	}
	var review struct {
		UserInfo struct {
			Username string
			Groups   []string
		}
	}
	_ = json.Unmarshal(body, &object) // anything else leaves Kind empty
	_ = json.Unmarshal(object.Status, &review)
	r.Kind = object.Kind
	r.User = review.UserInfo.Username
	r.Groups = review.UserInfo.Groups
	r.Message = firstWords(cmp.Or(object.Message, object.Error))
	if !json.Valid(body) {
		r.Message = firstWords(headline(string(body)))
	}
}

var heading = regexp.MustCompile(`(?i)<(?:title|h1)[^>]*>([^<]+)`)

// headline leaves out the rest of a page, which may repeat the request's headers.
func headline(page string) string {
	match := heading.FindStringSubmatch(page)
	if match != nil {
		return match[1]
	}
	line, _, _ := strings.Cut(strings.TrimSpace(page), "\n")
	if strings.HasPrefix(line, "<") {
		return ""
	}
	return line
}

const longestMessage = 400

// firstWords cuts only between words, so that a token in the text is there whole, to be found, or not at all.
func firstWords(text string) string {
	var kept []string
	length := 0
	for word := range strings.FieldsSeq(text) {
		length += len(word) + 1
		if length > longestMessage {
			kept = append(kept, "…")
			break
		}
		kept = append(kept, word)
	}
	// The copy lets go of the page that a lone word would be a part of.
	return strings.Clone(strings.Join(kept, " "))
}
