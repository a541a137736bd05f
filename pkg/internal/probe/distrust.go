package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
)

// Distrust gathers what tlsfault needs, if err is the server's failed verification. It sends no
// credential. The Config must have its CA loaded.
func (s Server) Distrust(ctx context.Context, err error) (tlsfault.Handshake, bool) {
	handshake, distrusted := s.FailedHandshake(err)
	if !distrusted {
		return handshake, false
	}
	claims := s.Claims(ctx)
	handshake.Published = claims.Published
	handshake.ClientCAs = claims.ClientCAs
	handshake.AsksForNoCertificate = claims.Stage == Established && !claims.AsksForCertificate
	handshake.Clock = tlsfault.Compare(time.Now(), claims.Clock)
	return handshake, true
}

// FailedHandshake is Distrust without what the server claims, so it opens no connection.
func (s Server) FailedHandshake(err error) (tlsfault.Handshake, bool) {
	failure, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if !unverified || IsProxyFailure(err) {
		return tlsfault.Handshake{}, false
	}
	return tlsfault.Handshake{
		Presented:    failure.UnverifiedCertificates,
		CAs:          certs.Parse(s.Config.CAData),
		SystemTrusts: systemTrusts(failure.UnverifiedCertificates),
		Name:         cmp.Or(s.Config.ServerName, s.URL.Hostname()),
		Clock:        tlsfault.Clock{Now: time.Now()},
		Err:          failure.Err,
	}, true
}

// IsProxyFailure is a fault of the proxy before the server, its own certificate included.
func IsProxyFailure(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "proxyconnect"
}

// systemTrusts leaves the name aside, and the date if the leaf is out of date.
func systemTrusts(chain []*x509.Certificate) bool {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(link)
	}
	if !tlsfault.IsValidAt(chain[0], time.Now()) {
		options.CurrentTime = chain[0].NotBefore
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
