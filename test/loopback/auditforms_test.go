//go:build loopback

package loopback

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

// The scripts save, paste and break a working kubeconfig, and give each result to kubectl and to the audit:
//
//	save PIPELINE [FILE]  writes a text/template pipeline of formWords, by default to .kube/config
//	healthy               kubectl works, and the audit finds nothing
//	mended CODE TEXT      kubectl fails, the audit's one finding has CODE and TEXT, and fix mends it
//	named CODE TEXT       the same, but fix changes nothing
func TestEveryFormIsJudgedAsKubectlDoesAndMendedWhereCertain(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/kubeconfig-forms",
		Setup: func(env *testscript.Env) error {
			u := auditorIn(t, env.WorkDir)
			u.write(".kube/ca.crt", string(api.CA.CertPEM))
			u.write(".kube/token", apiserver.AdminToken+"\n")
			env.Vars = append(env.Vars, u.Env...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"save": formSaver(formWords()), "healthy": expectHealthy, "mended": expectMended, "named": expectNamed,
		},
	})
}

func expectHealthy(script *testscript.TestScript, _ bool, _ []string) {
	script.Check(script.Exec("kubectl", "get", "--raw", "/api"))
	report := auditInScript(script, 0, "--timeout=1m", "-o", "json")
	require(script, strings.Contains(report, `"status": "ok"`), "the context is not ok")
	require(script, strings.Contains(report, `"findings": []`), "there are findings")
}

func expectMended(script *testscript.TestScript, _ bool, args []string) {
	before := script.ReadFile(homeConfig)
	require(script, isPlainFix(hintOfOnly(script, args[0], args[1])), "the hint is not fix")
	auditInScript(script, 0, "fix", "--yes", "--timeout=1m")
	script.Check(script.Exec("kubectl", "get", "--raw", "/api"))
	auditInScript(script, 0, "undo", "--yes")
	require(script, script.ReadFile(homeConfig) == before, "undo gave other bytes")
}

func expectNamed(script *testscript.TestScript, _ bool, args []string) {
	before := script.ReadFile(homeConfig)
	require(script, !isPlainFix(hintOfOnly(script, args[0], args[1])), "the hint is fix, which cannot mend it")
	auditInScript(script, 1, "fix", "--yes", "--timeout=1m")
	require(script, strings.Contains(script.ReadFile("stderr"), "nothing was changed"), "fix did not refuse")
	require(script, script.ReadFile(homeConfig) == before, "fix changed the file")
}

func isPlainFix(hint string) bool {
	return strings.Contains(hint, "audit fix") && !strings.Contains(hint, "--from")
}

// hintOfOnly expects kubectl to fail, and the audit to have one finding.
func hintOfOnly(script *testscript.TestScript, code, says string) string {
	require(script, script.Exec("kubectl", "get", "--raw", "/api") != nil, "kubectl works")
	var report auditReport
	script.Check(json.Unmarshal([]byte(auditInScript(script, 1, "--timeout=1m", "-o", "json")), &report))
	require(script, len(report.Findings) == 1 && report.Findings[0].Code == code, "want one "+code)
	require(script, strings.Contains(report.Findings[0].Message, says), "the message lacks "+says)
	return report.Findings[0].Hint
}

// auditInScript expects an exit status and no secret, and gives the standard output.
func auditInScript(script *testscript.TestScript, status int, args ...string) string {
	err := script.Exec("kubectl", append([]string{"kubeconfig-audit"}, args...)...)
	exit, exited := errors.AsType[*exec.ExitError](err)
	require(script, err == nil && status == 0 || exited && exit.ExitCode() == status, fmt.Sprint("want exit ", status))
	output := script.ReadFile("stdout") + script.ReadFile("stderr")
	for _, secret := range secrets() {
		require(script, !strings.Contains(output, secret), "a secret was printed")
	}
	return script.ReadFile("stdout")
}

func require(script *testscript.TestScript, holds bool, otherwise string) {
	if !holds {
		script.Fatalf("%s", otherwise)
	}
}

func formSaver(words template.FuncMap) func(*testscript.TestScript, bool, []string) {
	return func(script *testscript.TestScript, _ bool, args []string) {
		var render func(text string) string
		file := func(name string) string { return render(script.ReadFile(name)) }
		render = func(text string) string {
			parsed, err := template.New("").Funcs(words).Funcs(template.FuncMap{"file": file}).Parse(text)
			script.Check(err)
			var rendered strings.Builder
			script.Check(parsed.Execute(&rendered, nil))
			return rendered.String()
		}
		name := homeConfig
		if len(args) > 1 {
			name = args[1]
		}
		script.Check(os.WriteFile(script.MkAbs(name), []byte(render("{{"+args[0]+"}}")), 0o600))
	}
}

// formWords gives certificates and keys in base64, as a kubeconfig has them.
func formWords() template.FuncMap {
	good := adminKubeconfig()
	otherCA := pki.NewCA("kubernetes")
	other := otherCA.Issue(administrator)
	serving := api.CA.Issue(pki.Request{Name: "a", ServerOnly: true})
	padded := slices.Clone(api.CA.CertPEM)
	if len(padded)%3 == 0 {
		padded = append(padded, '\n')
	}
	beforeUser, _, _ := strings.Cut(good, "    client-certificate-data:")
	words := template.FuncMap{
		// swap gives the good file with each OLD, of pairs of OLD and NEW, replaced.
		"swap": func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(good) },
		// user gives the good file with other fields for its user.
		"user":    func(fields ...string) string { return beforeUser + "    " + strings.Join(fields, "\n    ") + "\n" },
		"replace": func(old, replacement, text string) string { return strings.ReplaceAll(text, old, replacement) },
		"trim":    strings.TrimSpace,
		"cut":     func(last int, text string) string { return text[:len(text)-last] },
		"nuls":    func(count int) string { return strings.Repeat("\x00", count) },
		"wrap":    wrapped,
		"utf16":   inUTF16,
		"b64":     func(text string) string { return encoded([]byte(text)) },
		"pem":     func(text string) (string, error) { return asText(base64.StdEncoding.DecodeString(text)) },
		"json":    func(text string) (string, error) { return asText(yaml.ToJSON([]byte(text))) },
	}
	for name, text := range map[string]string{
		"good": good, "stale": pki.Kubeconfig(api.URL(), otherCA, other),
		"server": api.URL(), "context": currentContext, "token": apiserver.AdminToken, "deeper": "\n      ",
		"ca": encoded(api.CA.CertPEM), "caLine": "certificate-authority-data: " + encoded(api.CA.CertPEM),
		"derCA": encoded(api.CA.Certificate.Raw), "paddedCA": encoded(padded),
		"cert": encoded(api.Admin.CertPEM), "key": encoded(api.Admin.KeyPEM), "pkcs8Key": encoded(api.Admin.PKCS8()),
		"otherCA": encoded(otherCA.CertPEM), "otherCert": encoded(other.CertPEM), "otherKey": encoded(other.KeyPEM),
		"serverCert": encoded(serving.CertPEM), "serverKey": encoded(serving.KeyPEM),
	} {
		words[name] = func() string { return text }
	}
	return words
}

func asText(content []byte, err error) (string, error) { return string(content), err }

func inUTF16(text string) string {
	content, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text)
	return content
}

func wrapped(between, text string) string {
	var rows []string
	for row := range slices.Chunk([]byte(text), 76) {
		rows = append(rows, string(row))
	}
	return strings.Join(rows, between)
}
