package credplugin

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/pkg/apis/clientauthentication/install"
)

const maxOutputSize = 1 << 20

// Credential is a token, or a certificate with its key, or both.
type Credential = clientauthentication.ExecCredentialStatus

// decode takes what client-go takes, by using its decoder. That one's errors may quote a secret.
func decode(output []byte, version string) (*Credential, error) {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	var answer clientauthentication.ExecCredential
	_, kind, err := serializer.NewCodecFactory(scheme).UniversalDecoder().Decode(output, nil, &answer)
	isCredential := kind != nil && kind.Group == clientauthentication.GroupName
	status := answer.Status
	switch {
	case isCredential && kind.Version != runtime.APIVersionInternal && kind.GroupVersion().String() != version:
		const format = "answered in %s, but the kubeconfig asks for %s: update the older of the two"
		return nil, fmt.Errorf(format, kind.GroupVersion(), version)
	case err != nil || kind.GroupVersion().String() != version:
		return nil, errors.New("printed something that is not an ExecCredential")
	case status == nil, status.Token == "" && status.ClientCertificateData == "":
		return nil, errors.New("printed no token and no certificate")
	case (status.ClientCertificateData == "") != (status.ClientKeyData == ""):
		return nil, errors.New("printed only one of a certificate and its key")
	}
	return answer.Status, nil
}
