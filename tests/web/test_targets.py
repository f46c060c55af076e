import pytest

from crawlerlab.web.targets import is_misspelt


@pytest.mark.parametrize(
    "scheme",
    "hhttps htp htps htttp ttps httpss hptt httsp mail malito mailtto tell javscript".split(),
)
def test_a_slip_for_a_common_scheme_is_misspelt(scheme):
    assert is_misspelt(scheme)


def test_no_real_scheme_is_misspelt():
    schemes = (
        "http https mailto tel javascript ftp ftps sftp tftp sms data blob file about irc ssh git"
        " git+https ms-word slack zoommtg skype callto whatsapp tg magnet news rtsp telnet urn"
        " view-source webcal ws wss xmpp geo maps matrix market itms steam intent vbscript"
    )
    assert list(filter(is_misspelt, schemes.split())) == []
