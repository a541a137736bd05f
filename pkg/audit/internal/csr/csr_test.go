package csr

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"os"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// The fixture's key was made for it, and has never had a certificate.
func TestRecordOfVersion1IsRead(t *testing.T) {
	content, err := os.ReadFile("testdata/renewal-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	key, err := readRecord(content)
	if err != nil || key.Request != "belay-5a563bc50e145ae4" || key.private == nil {
		t.Errorf("got the request %q: %v", key.Request, err)
	}
	_, err = readRecord([]byte(strings.Replace(string(content), `"version": 1`, `"version": 2`, 1)))
	if !errors.Is(err, ErrNewerRecord) {
		t.Errorf("a newer record gives %v", err)
	}
	key, err = readRecord(content[:len(content)/2])
	if err != nil || key.Request != "" {
		t.Errorf("half a record gives the request %q: %v", key.Request, err)
	}
}

func newKey(t *testing.T, server string) Key {
	key, err := Renewal{Server: server, Old: &x509.Certificate{Raw: []byte("old")}}.Key()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestOnlyOurOwnKeyAndSubjectAreApprovedOrTaken(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	own, other := newKey(t, "a"), newKey(t, "b")
	order := Order{Key: newKey(t, "a"), For: identity.Identity{Name: "jo", Groups: []string{"shop", "ops"}}}
	for name, test := range map[string]struct {
		key    Key
		user   string
		groups []string
		isOurs bool
	}{
		"the same":      {own, "jo", []string{"ops", "shop"}, true},
		"another key":   {other, "jo", []string{"ops", "shop"}, false},
		"another name":  {own, "admin", []string{"ops", "shop"}, false},
		"another group": {own, "jo", []string{"ops", "shop", "admins"}, false},
	} {
		request := new(certificatesv1.CertificateSigningRequest)
		request.Spec.SignerName = certificatesv1.KubeAPIServerClientSignerName
		request.Spec.Request, _ = certutil.MakeCSR(test.key.private, &pkix.Name{CommonName: test.user, Organization: test.groups}, nil, nil)
		issued, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: test.user, Organization: test.groups}, test.key.private)
		if err != nil {
			t.Fatal(err)
		}
		err = order.check(certs.Encode(issued))
		if order.isIn(request) != test.isOurs || (err == nil) != test.isOurs {
			t.Errorf("%s: the request is ours: %t; the certificate: %v", name, order.isIn(request), err)
		}
	}
}
