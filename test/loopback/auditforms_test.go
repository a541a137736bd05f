//go:build loopback

package loopback

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

// form is one way to save, paste or break a working kubeconfig.
type form struct {
	file string
	// code is the one error, and says is in its report. A form without one is healthy.
	code, says string
	mends      bool
}

func inUTF16(text string) string {
	var content []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		content = append(content, byte(unit&0xff), byte(unit>>8))
	}
	return string(content)
}

func wrapped(text, between string) string {
	var rows []string
	for row := range slices.Chunk([]byte(text), 76) {
		rows = append(rows, string(row))
	}
	return strings.Join(rows, between)
}

func forms() map[string]form {
	good := adminKubeconfig()
	ca, cert, key, pem := encoded(api.CA.CertPEM), encoded(api.Admin.CertPEM), encoded(api.Admin.KeyPEM), string(api.CA.CertPEM)
	caLine, keyLine := "certificate-authority-data: "+ca, "client-key-data: "+key
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(good) }
	asJSON, _ := yaml.ToJSON([]byte(good))
	quoted, _ := json.Marshal(good)
	_, users, _ := strings.Cut(good, "users:\n")
	token := func(value string) string { return strings.Replace(withUser(good, ""), "{}", "\n    token: "+value, 1) }
	const invalid, deeper = "file-invalid", "\n      "
	// Whatever the CA's length, one of the two has padding.
	padded := encoded([]byte(pem + "\n"))
	if !strings.HasSuffix(padded, "=") {
		padded = ca
	}

	return map[string]form{
		"clean":                {file: good},
		"CRLF":                 {file: with("\n", "\r\n")},
		"CR CR LF":             {file: with("\n", "\r\r\n")},
		"UTF-8 mark":           {file: "\ufeff" + good},
		"UTF-16 of PowerShell": {file: inUTF16("\ufeff" + with("\n", "\r\n"))},
		"JSON":                 {file: string(asJSON)},
		"comments":             {file: "# production\n---\n" + with("users:", "\n# rotated yearly\nusers:")},
		"binary block":         {file: with(ca, "!!binary |"+deeper+wrapped(encoded([]byte(ca)), deeper))},
		"quoted continuations": {file: with(ca, `"`+wrapped(ca, `\`+deeper)+`"`)},
		"literal block":        {file: with(ca, "|"+deeper+wrapped(ca, deeper))},
		"trailing slash":       {file: with(api.URL(), api.URL()+"/")},
		"ARN context":          {file: with(currentContext, "arn:aws:eks:eu-west-1:111122223333:cluster/prod")},
		"indented whole":       {file: "    " + with("\n", "\n    ")},
		"no last line break":   {file: strings.TrimSpace(good)},
		"second document":      {file: good + "---\nkind: Secret\n"},
		"anchors":              {file: "x: &ca " + ca + "\n" + with(ca, "*ca")},
		"unknown fields":       {file: with("    server:", "    colour: blue\n    server:") + "notes: [a]\n"},
		"no kind":              {file: with("apiVersion: v1\n", "", "kind: Config\n", "")},
		"CA with CRLF inside":  {file: with(ca, encoded([]byte(strings.ReplaceAll(pem, "\n", "\r\n"))))},
		"CA after text":        {file: with(ca, encoded([]byte("subject=CN = kubernetes\n"+pem)))},
		"CA after a key":       {file: with(ca, encoded(slices.Concat(pki.NewCA("x").KeyPEM, api.CA.CertPEM)))},
		"CA in a file":         {file: with(caLine, "certificate-authority: ca.crt")},
		"PKCS 8 key":           {file: with(key, encoded(api.Admin.PKCS8()))},
		"client chain":         {file: with(cert, encoded(api.Admin.Followed(api.CA).CertPEM))},
		"one PEM for both":     {file: with(cert, encoded(slices.Concat(api.Admin.KeyPEM, api.Admin.CertPEM)), key, encoded(slices.Concat(api.Admin.CertPEM, api.Admin.KeyPEM)))},
		"token file":           {file: withUser(good, "tokenFile: token")},
		"token file wins":      {file: withUser(good, "token: hunter2, tokenFile: token")},
		"token file is gone":   {file: withUser(good, "token: "+apiserver.AdminToken+", tokenFile: absent")},
		"old cert, good token": {file: pki.Kubeconfig(api.URL(), api.CA, pki.NewCA("old").Issue(pki.Request{Name: "a"})) + "    token: " + apiserver.AdminToken + "\n"},
		"tls-server-name":      {file: with("    server:", "    tls-server-name: api.lab.internal\n    server:")},

		"CA encoded twice":         {with(ca, encoded([]byte(ca))), "ca-invalid", "encoded twice", true},
		"key encoded twice":        {with(key, encoded([]byte(key))), "client-cert-invalid", "encoded twice", true},
		"all three encoded twice":  {with(ca, encoded([]byte(ca)), cert, encoded([]byte(cert)), key, encoded([]byte(key))), "ca-invalid", "encoded twice", true},
		"mark inside the CA":       {with(ca, encoded([]byte("\ufeff"+pem))), "ca-invalid", "byte order mark", true},
		"UTF-16 inside the CA":     {with(ca, encoded([]byte(inUTF16("\ufeff"+pem)))), "ca-invalid", "UTF-16", true},
		"CA echoed without quotes": {with(ca, encoded([]byte(strings.ReplaceAll(pem, "\n", " ")))), "ca-invalid", "line breaks", true},
		"CA in DER":                {with(ca, encoded(api.CA.Certificate.Raw)), "ca-invalid", "DER", true},
		"raw PEM":                  {with(ca, "|"+deeper+strings.ReplaceAll(strings.TrimSpace(pem), "\n", deeper)), invalid, "PEM text", true},
		"raw key, unindented":      {with(key, strings.TrimSpace(string(api.Admin.KeyPEM))), invalid, "PEM text", true},
		"wrapped, unindented":      {with(ca, wrapped(ca, "\n")), invalid, "wrapped", true},
		"key wrapped and indented": {with(key, wrapped(key, deeper)), invalid, "wrapped", true},
		"wrapped with spaces":      {with(ca, wrapped(ca, " ")), invalid, "standard base64", true},
		"no padding":               {with(ca, strings.TrimRight(padded, "=")), invalid, "standard base64", true},
		"zsh's percent sign":       {with(ca, ca+"%"), invalid, "standard base64", true},
		"path for data":            {with(ca, "./ca.crt"), invalid, "holds a path", true},
		"data for a path":          {with(keyLine, "client-key: "+key), "credential-missing", "content itself", true},
		"path and data":            {with(caLine, caLine+"\n    certificate-authority: ca.crt"), invalid, "both specified", true},
		"tilde path":               {with(caLine, "certificate-authority: ~/.kube/ca.crt"), "ca-missing", "no such file", true},
		"HOME in a path":           {withUser(good, "tokenFile: $HOME/.kube/token"), "credential-missing", "no such file", true},
		"CA and insecure":          {with(caLine, caLine+"\n    insecure-skip-tls-verify: true"), invalid, "both a CA and", true},
		"swapped":                  {with(cert, key, key, cert), "client-cert-invalid", "changed places", true},
		"underscores":              {with("certificate-authority-data", "certificate_authority_data"), "ca-missing", `should be "certificate-authority-data"`, true},
		"no scheme":                {with("https://", ""), invalid, "plain HTTP", true},
		"http":                     {with("https://", "http://"), invalid, "plain HTTP", true},
		"typographic quotes":       {with(api.URL(), "“"+api.URL()+"”"), invalid, "not a URL", true},
		"tabs for four":            {with("\n    ", "\n\t"), invalid, "tabs", true},
		"tabs for two":             {with("\n    ", "\n\t\t", "\n  ", "\n\t"), invalid, "tabs", true},
		"no-break spaces":          {with("\n    ", "\n\u00a0\u00a0\u00a0\u00a0", "\n  ", "\n\u00a0\u00a0"), invalid, "no-break", true},
		"heredoc":                  {"<<EOT\n" + good + "\nEOT\n", invalid, "heredoc", true},
		"heredoc with tabs":        {"<<EOT\n" + with("\n    ", "\n\t") + "EOT\n", invalid, "heredoc", true},
		"whole file in base64":     {encoded([]byte(good)) + "\n", invalid, "base64-encoded", true},
		"jq without -r":            {string(quoted) + "\n", invalid, "quoted string", true},
		"code fence":               {"```yaml\n" + good + "```\n", invalid, "code fence", true},
		"ssh -t":                   {"Welcome to cp1\r\n" + with("\n", "\r\n") + "Connection to cp1 closed.\r\n", invalid, "terminal session", true},
		"colours":                  {with("clusters", "\x1b[36mclusters\x1b[0m"), invalid, "colour", true},
		"NULs after a crash":       {good + strings.Repeat("\x00", 512), invalid, "NUL", true},
		"UTF-16 with no mark":      {inUTF16(good), invalid, "UTF-16", true},
		"Latin-1 comment":          {"# caf\xe9\n" + good, invalid, "UTF-8", true},
		"numeric name":             {with(currentContext, "2026"), invalid, "needs quotes", true},
		"same user twice":          {good + users, invalid, "on lines 15 and 19", true},
		"token with a line break":  {token("|" + deeper + apiserver.AdminToken), invalid, "line break", true},
		"token with Bearer":        {token("Bearer " + apiserver.AdminToken), "token-rejected", "Bearer", true},

		"two users, one name": {good + "- name: kubernetes-admin\n  user: {token: hunter2}\n", invalid, "on lines 15 and 19", false},
		"no CA":               {with("    "+caLine+"\n", ""), "ca-missing", "has no CA", false},
		"misspelt CA":         {with("authority-data", "authorty-data"), "ca-missing", "should be", false},
		"server unindented":   {with("    server:", "  server:"), invalid, "not indented far enough", false},
		"saved config view":   {with(ca, "DATA+OMITTED", cert, "DATA+OMITTED", key, "DATA+OMITTED"), "ca-invalid", "without --raw", false},
		"redacted token":      {token("REDACTED"), "token-rejected", "placeholder", false},
		"login page":          {"<!DOCTYPE html>\n<html><body>Session expired</body></html>\n", invalid, "web page", false},
		"dangling user":       {with("- name: kubernetes-admin\n", "- name: admin\n"), "dangling-reference", `user "kubernetes-admin"`, false},
		"dangling cluster":    {with("  name: kubernetes\n", "  name: k\n"), "dangling-reference", `cluster "kubernetes"`, false},
		"dangling current":    {with("current-context: "+currentContext, "current-context: gone"), "dangling-reference", "current-context", false},
		"cut in the key":      {good[:len(good)-42], invalid, "cut short", false},
		"cut at a row":        {good[:len(good)-41], "client-cert-invalid", "cut short", false},
		"all NULs":            {strings.Repeat("\x00", 4096), invalid, "crash", false},
		"merge conflict":      {with("kind: Config\n", "<<<<<<< HEAD\nkind: Config\n=======\n>>>>>>> theirs\n"), invalid, "merge conflict", false},
		"Jinja":               {with(ca, "{{ ca | b64encode }}"), invalid, "placeholder", false},
		"envsubst forgotten":  {with(api.Address, "${API}"), invalid, "placeholder", false},
		"Ansible Vault":       {"$ANSIBLE_VAULT;1.1;AES256\n3030\n", invalid, "Vault", false},
		"no key":              {with("    "+keyLine+"\n", ""), invalid, "must be specified", false},
		"token for a path":    {withUser(good, "tokenFile: hunter2"), "credential-missing", "tokenFile names a file", false},
		"password":            {withUser(good, "username: a, password: hunter2"), "credential-missing", "user name and password", false},
		"server's own cert":   {pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(pki.Request{Name: "a", ServerOnly: true})), "client-cert-rejected", "not issued for client", false},
		"wrong path in URL":   {with(api.URL(), api.URL()+"/k8s/clusters/c-1"), "unreachable", "HTTP 404", false},
	}
}

func TestEveryFormIsJudgedAsKubectlDoesAndMendedWhereCertain(t *testing.T) {
	t.Parallel()
	for name, form := range forms() {
		t.Run(name, func(t *testing.T) {
			u := newAuditor(t)
			u.write(homeConfig, form.file)
			u.write(".kube/ca.crt", string(api.CA.CertPEM))
			u.write(".kube/token", apiserver.AdminToken+"\n")
			expect.Equal(t, u.kubectlWorks(), form.code == "")
			result := u.audit("-o", "json")
			findings := expect.JSON[auditReport](t, result).Findings
			if form.code == "" {
				expect.Equal(t, len(findings), 0)
				expect.Exit(t, result, 0, `"status": "ok"`)
				return
			}
			if len(findings) != 1 || findings[0].Code != form.code || result.Code != 1 {
				t.Fatalf("want one %s, but %s", form.code, result)
			}
			expect.Contains(t, findings[0].Message, form.says)
			hintsAtPlainFix := strings.Contains(findings[0].Hint, "audit fix") && !strings.Contains(findings[0].Hint, "--from")
			expect.Equal(t, hintsAtPlainFix, form.mends)
			if !form.mends {
				expect.Exit(t, u.audit("fix", "--yes"), 1, "nothing was changed")
				expect.Equal(t, u.read(homeConfig), form.file)
				return
			}
			expect.OK(t, u.audit("fix", "--yes"))
			expect.Equal(t, u.kubectlWorks(), true)
			expect.OK(t, u.audit("undo", "--yes"))
			expect.Equal(t, u.read(homeConfig), form.file)
		})
	}
}

func TestFixKeepsTheFormOfAHealthyLayout(t *testing.T) {
	t.Parallel()
	old := pki.NewCA("kubernetes")
	stale := pki.Kubeconfig(api.URL(), old, old.Issue(administrator))
	continued := func(ca pki.Pair) func(string) string {
		return func(file string) string {
			return strings.Replace(file, encoded(ca.CertPEM), `"`+wrapped(encoded(ca.CertPEM), "\\\n      ")+`" # pinned`, 1)
		}
	}
	powerShell := func(file string) string { return inUTF16("\ufeff# é\r\n" + strings.ReplaceAll(file, "\n", "\r\n")) }
	toJSON := func(file string) string {
		converted, _ := yaml.ToJSON([]byte(file))
		return string(converted)
	}
	for name, files := range map[string][2]string{
		"UTF-16":               {powerShell(stale), powerShell(adminKubeconfig())},
		"quoted continuations": {continued(old)(stale), continued(api.CA)(adminKubeconfig())},
		"JSON":                 {toJSON(stale), toJSON(adminKubeconfig())},
	} {
		t.Run(name, func(t *testing.T) {
			u := newAuditor(t)
			u.write(homeConfig, files[0])
			expect.OK(t, u.audit("fix", "--yes", "--from", u.write("fresh", adminKubeconfig())))
			expect.Equal(t, u.read(homeConfig), files[1])
		})
	}
}
